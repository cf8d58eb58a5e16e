/** What `npm run package` builds, and from what. Each download is checked against its hash here. */
export default {
  entry: "src/cli/main.ts",
  threadEntry: "src/service/workers-entry.ts",
  beforePkg: "scripts/binary/home.cjs",
  beforeBundle: "scripts/binary/addon.ts",
  assets: "drizzle",
  output: "dist",
  architectures: ["x64", "arm64"],

  /** Node 20 no longer gets security fixes, so the binary carries a newer one than the source needs. */
  node: {
    version: "24.24.0",
    /** Of the npm packages node-linux-<architecture>, a community repackaging of the official build. */
    integrity: {
      x64: "sha512-xYN4A7XAcYxmqIBttSk7fqc+bJzsZoID7vOkRt0Q15P21Sjc9NdoOQWk94YYs8LQNaCUhN7P0Kz0quC7Q6+/TA==",
      arm64: "sha512-pxQg6NSyNSbDkc/kp1M+AiVWL5piml+GwA7qVlho/cwdJ/7EHbxWGlyM4rnaDtsSN6opRIRQb3mt0tzoslDotQ==",
    },
  },

  /** The addon compiled for Node 20 does not load in 24. This version has the same API and ships portable addons. */
  sqlite: {
    version: "13.2.0",
    integrity: "sha512-Z8Q/9x/uNyKxA1v4FNodyItRVRw1TeKBrmj32JhxhR0ceNcBY+wMobt/Bv7M7TzwPAXjnZRtNaEsATnUZSKWZQ==",
  },
} as const;
