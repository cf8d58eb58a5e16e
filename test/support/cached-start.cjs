// Runs the bundle beside this file from the bytecode that compile.ts saved. Node 20 has no compile cache of its own.
const { readFileSync } = require("node:fs");
const { Script } = require("node:vm");

const filename = __filename.replace(/\.js$/, ".bundle.js");
const script = new Script(readFileSync(filename, "utf8"), { filename, cachedData: readFileSync(`${filename}.cache`) });
script.runInThisContext()(require, module, __filename, __dirname);
