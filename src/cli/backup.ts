import { existsSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { writingBeside } from "../db/files.ts";
import { runInChild } from "../lib/child-process.ts";
import { OperatorError } from "../lib/errors.ts";
import { fileSize } from "../lib/text.ts";
import { backUp } from "../maintenance/backups.ts";
import { adminOf, define, onRun, print } from "./command.ts";

export function addBackup(program: Command): void {
  const description = "Make a consistent copy of the database, even while the service runs.";
  const command = define(program, "backup <file>", description, "backup /var/backups/listingsd.db").option(
    "--force",
    "replace the file if it exists",
  );

  onRun<{ force?: boolean }>(command, async (options, file) => {
    const { database } = adminOf(options);
    const path = resolve(file);
    if (existsSync(path)) {
      if (statSync(path).isDirectory()) throw new OperatorError(`${path} is a folder: name a file in it`);
      const own = ["", "-wal", "-shm", ".inbox", ".inbox-wal", ".spill", ".token", ".link-key"]
        .map((suffix) => database + suffix)
        .filter(existsSync);
      const isOwn = own.some((file) => realpathSync(file) === realpathSync(path));
      if (isOwn) throw new OperatorError(`${path} is the service's own file: name another`);
      if (!options.force) throw new OperatorError(`${path} exists: name another file, or replace it with --force`);
    }
    await runInChild(backUp, [database, path], { ...writingBeside(database), replaces: path });
    const bytes = statSync(path).size;
    print(options, { file: path, bytes }, `Copied ${database} to ${path} (${fileSize(bytes)}).`);
  });
}
