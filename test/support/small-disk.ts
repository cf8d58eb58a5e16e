import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { freeBytesIn } from "../../src/lib/room.ts";
import { temporaryFolder } from "./harness.ts";

export function cannotMount() {
  const folder = mkdtempSync(join(tmpdir(), "listingsd-"));
  const isMounted = spawnSync("mount", ["-t", "tmpfs", "tmpfs", folder]).status === 0;
  if (isMounted) execFileSync("umount", [folder]);
  rmdirSync(folder);
  return !isMounted;
}

/** A file system of its own, until the test ends. */
export function mountDisk(megabytes) {
  const folder = temporaryFolder();
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m`, "tmpfs", folder]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", folder]));
  return {
    folder,
    free: () => freeBytesIn(folder),
    leaveFree(bytes) {
      rmSync(`${folder}/ballast`, { force: true });
      writeFileSync(`${folder}/ballast`, Buffer.alloc(freeBytesIn(folder) - bytes));
    },
    makeReadOnly: () => execFileSync("mount", ["-o", "remount,ro", folder]),
  };
}
