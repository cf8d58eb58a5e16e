// Compiles the source once for a run of the tests. Through tsx, each start of a process would take seconds.
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import config from "../../build.config.ts";

export default async function compile() {
  mkdirSync(config.output, { recursive: true });
  // Laid out as the checkout is, so that it finds its thread and the migrations by the same relative paths.
  const folder = mkdtempSync(resolve(config.output, "compiled-"));
  symlinkSync(resolve(config.assets), join(folder, config.assets));
  writeFileSync(join(folder, "package.json"), '{ "type": "commonjs" }');
  await build({
    entryPoints: { listingsd: config.entry, thread: config.threadEntry },
    outdir: join(folder, "bin"),
    bundle: true,
    platform: "node",
    external: ["better-sqlite3"],
    define: { "import.meta.dirname": JSON.stringify(join(folder, "src/any")) },
    logLevel: "error",
  });
  process.env.LISTINGSD_TEST_SCRIPT = join(folder, "bin/listingsd.js");
  return () => rmSync(folder, { recursive: true });
}
