// Compiles the source once for a run of the tests. Through tsx, each start of a process would take seconds.

import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "esbuild";
import config from "../../build.config.ts";

/** Takes about a third off each start of a process. */
function saveBytecode(filename: string): void {
  // V8 would otherwise compile each function at its first call, and so leave nearly all of them out.
  setFlagsFromString("--no-lazy");
  const script = new Script(readFileSync(filename, "utf8"), { filename });
  // A cache is accepted only under the flags that it was saved with.
  setFlagsFromString("--lazy");
  writeFileSync(`${filename}.cache`, script.createCachedData());
}

export default async function compile() {
  mkdirSync(config.output, { recursive: true });
  // Laid out as the checkout is, so that it finds its thread and the migrations by the same relative paths.
  const folder = mkdtempSync(resolve(config.output, "compiled-"));
  symlinkSync(resolve(config.assets), join(folder, config.assets));
  writeFileSync(join(folder, "package.json"), '{ "type": "commonjs" }');
  const entryPoints = { listingsd: config.entry, thread: config.threadEntry };
  await build({
    entryPoints,
    outdir: join(folder, "bin"),
    outExtension: { ".js": ".bundle.js" },
    bundle: true,
    banner: { js: "(function (require, module, __filename, __dirname) {" },
    footer: { js: "})" },
    minifyWhitespace: true,
    lineLimit: 200,
    platform: "node",
    external: ["better-sqlite3"],
    define: { "import.meta.dirname": JSON.stringify(join(folder, "src/any")) },
    logLevel: "error",
  });
  for (const name of Object.keys(entryPoints)) {
    saveBytecode(join(folder, `bin/${name}.bundle.js`));
    copyFileSync("test/support/cached-start.cjs", join(folder, `bin/${name}.js`));
  }
  process.env.LISTINGSD_TEST_SCRIPT = join(folder, "bin/listingsd.js");
  return () => rmSync(folder, { recursive: true });
}
