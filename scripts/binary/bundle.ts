// Compiles the source into the files that the binary carries. A thread holds the text of each file that it has loaded,
// whether or not it runs it, so whatever the source loads with `import()` is kept in files of its own.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, type Plugin, transform } from "esbuild";
import config from "../../build.config.ts";

const target = `node${config.node.version}`;

/** @hono/zod-openapi exports the whole of zod, which would bring its messages in every language. */
const englishOnly: Plugin = {
  name: "english-only",
  setup({ onLoad }) {
    onLoad({ filter: /\/zod\/v4\/locales\/index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    }));
  },
};

/** A job is found by its function's name. Keeping the libraries' names too would cost megabytes. */
const keepOurNames: Plugin = {
  name: "keep-our-names",
  setup({ onLoad }) {
    const options = {
      loader: "ts",
      keepNames: true,
      target,
      tsconfigRaw: readFileSync("tsconfig.json", "utf8"),
    } as const;
    onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await transform(readFileSync(path), options)).code,
    }));
  },
};

/** esbuild splits only ES modules, but pkg starts a thread only from CommonJS. */
async function asCommonJs(module: string): Promise<string> {
  const supported = { "dynamic-import": false };
  return (await transform(module, { format: "cjs", minify: true, target, supported })).code;
}

/** V8 holds a text at two bytes a character if any needs two. esbuild escapes all but those in patterns and templates. */
function asAscii(code: string): string {
  return code.replace(/[\u0080-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export async function writeBundle(folder: string, sqliteDriver: string, commit: string): Promise<void> {
  mkdirSync(folder, { recursive: true });
  // pkg keeps several copies of the file that a thread starts from, so that one only loads the real one.
  writeFileSync(join(folder, "thread.cjs"), 'require("./workers.cjs");');
  // Each has a build of its own, so that neither carries what only the other uses.
  for (const [name, entry] of Object.entries({ main: config.entry, workers: config.threadEntry })) {
    const { outputFiles } = await build({
      entryPoints: { [name]: entry },
      outdir: folder,
      outExtension: { ".js": ".cjs" },
      write: false,
      bundle: true,
      splitting: true,
      format: "esm",
      platform: "node",
      target,
      alias: { "better-sqlite3": sqliteDriver },
      inject: [config.beforeBundle],
      loader: { ".node": "copy" },
      plugins: [englishOnly, keepOurNames],
      define: {
        "import.meta.dirname": "__dirname",
        BUNDLED_THREAD: '"thread.cjs"',
        BUILT_FROM_COMMIT: JSON.stringify(commit),
      },
      logLevel: "error",
    });
    for (const { path, text, contents } of outputFiles)
      writeFileSync(path, path.endsWith(".cjs") ? asAscii(await asCommonJs(text)) : contents);
  }
}
