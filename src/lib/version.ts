import manifest from "../../package.json" with { type: "json" };

export const VERSION: string = manifest.version;

/** Defined only in the binary, by `npm run package`. */
declare const BUILT_FROM_COMMIT: string | undefined;

/** What `--version` prints. The commit tells apart two binaries of one version. */
export const BUILD: string = typeof BUILT_FROM_COMMIT === "string" ? `${VERSION} (${BUILT_FROM_COMMIT})` : VERSION;

export const USER_AGENT = "listingsd";
