import { resolve } from "node:path";
import type { Command } from "commander";
import { restore } from "../store/backup.ts";
import { WORLD } from "../support/outbound.ts";
import { adminOf, define, onRun } from "./command.ts";
import { report } from "./output.ts";

export function addRestore(program: Command): void {
  const description = "Put a backup in the database's place. Stop the service first.";
  onRun(define(program, "restore <file>", description, "restore /var/backups/listingsd.db"), (options, file) => {
    const { database } = adminOf(options);
    const replaced = restore(resolve(file), database, WORLD.clock.now());
    report(
      options,
      { database, replaced },
      `Restored ${database}. Start the service: every sweep will run, and new ids will be far ahead of the old.`,
      ...(replaced ? [`The database that was there is now ${replaced}.`] : []),
    );
  });
}
