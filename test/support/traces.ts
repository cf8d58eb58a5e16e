import { spawnSync } from "node:child_process";

/**
 * The live files whose bytes match, in any letter case. It takes another process to look: closing a file in this one
 * would release the locks that SQLite holds on it.
 */
export function tracesIn(database, pattern) {
  const files = ["", "-wal", ".inbox", ".inbox-wal"].map((suffix) => database + suffix);
  const { stdout } = spawnSync("grep", ["-ilas", pattern.source, ...files], { encoding: "utf8" });
  return stdout.split("\n").filter(Boolean);
}
