// Runs first in each of the binary's bundles. pkg unpacks the SQLite addon to disk when a database is first opened, and
// whoever opened it would take a failure for a fault of that database.

import { writeSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { codeOf, messageOf } from "../../src/lib/errors.ts";

function whyNotLoaded(error: unknown): string {
  const folder = process.env.PKG_NATIVE_CACHE_PATH || join(homedir(), ".cache");
  const remedy = "set PKG_NATIVE_CACHE_PATH to a folder of your own that can be written to and allows execution";
  if (codeOf(error) !== "ERR_DLOPEN_FAILED")
    return `cannot unpack its SQLite library into ${folder} (${codeOf(error)}): ${remedy}`;
  if (messageOf(error).includes("failed to map segment"))
    return `cannot run its SQLite library from ${folder}, which does not allow execution (noexec): ${remedy}`;
  return `cannot load its SQLite library (${messageOf(error)}): it needs glibc 2.34 or later`;
}

const { dlopen } = process;
process.dlopen = (...args) => {
  try {
    dlopen(...args);
  } catch (error) {
    writeSync(2, `listingsd: ${whyNotLoaded(error)}\n`);
    process.exit(1);
  }
};
