import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { backupFolderIn } from "../config/main-thread.ts";
import { copiesIn, writingBeside } from "../db/files.ts";
import { type JobLimits, runInChild } from "../lib/child-process.ts";
import { codeOf, messageOf, OperatorError } from "../lib/errors.ts";
import { realPath } from "../lib/files.ts";
import { numeral } from "../lib/text.ts";
import { restore } from "../maintenance/restore.ts";
import { PAST_SAVING, salvage } from "../maintenance/salvage.ts";
import { adminOf, define, onRun, print, type Shared, settingsOf } from "./command.ts";
import { tableLines } from "./table.ts";

const NEXT_STEP = "Start the service: every sweep will run, and new ids will be far ahead of the old.";

export function addRestore(program: Command): void {
  const description = "Put a backup in the database's place, or rebuild a damaged one. Stop the service first.";
  const examples = ["restore /var/backups/listingsd.db", "restore --salvage"];
  const command = define(program, "restore [file]", description, ...examples).option(
    "--salvage",
    "rebuild the database from what can still be read of it",
  );

  onRun<{ salvage?: boolean }>(command, async (options, file) => {
    if (Boolean(file) === Boolean(options.salvage)) {
      throw new OperatorError("either name a backup, or give --salvage to rebuild the database itself");
    }
    const { database } = adminOf(options);
    if (options.salvage) return runSalvage(options, database);
    const replaced = await runInChild(restore, [resolve(file), database], replacing(database));
    print(
      options,
      { database, replaced },
      `Restored ${database}. ${NEXT_STEP}`,
      ...(replaced ? [`The database that was there is now ${replaced}.`] : []),
    );
  });
}

function replacing(database: string): JobLimits {
  return { ...writingBeside(database), replaces: realPath(database) };
}

async function runSalvage(options: Shared, database: string): Promise<void> {
  try {
    const { tables, skipped, isSchemaWhole, keptAs } = await runInChild(salvage, [database], replacing(database));
    const rows = tables.map(({ table, saved, lost }) => [
      table,
      numeral(saved),
      lost === null ? "some: cannot be counted" : numeral(lost),
    ]);
    print(
      options,
      { database, replaced: keptAs, tables, skipped, schema_whole: isSchemaWhole },
      ...tableLines(rows, ["table", "saved", "lost"]),
      ...skipped.map((entry) => `Could not make your ${entry} again.`),
      ...(isSchemaWhole ? [] : ["Part of the list of tables was lost: any that you added may be missing."]),
      `Salvaged ${database}. ${NEXT_STEP}`,
      `The damaged file is now ${keptAs}.`,
    );
  } catch (error) {
    if (codeOf(error) !== PAST_SAVING) throw error;
    const backup = newestBackup(options, database);
    const remedy = backup
      ? `restore the newest backup, with \`listingsd restore ${backup}\``
      : "no backup was found, so run `listingsd restore FILE` if you have one, or move the file away to start afresh";
    throw new OperatorError(`${database} is past saving (${messageOf(error)}): ${remedy}`);
  }
}

/** Of the scheduled copies and those made before an upgrade. Nothing records where `backup` has put others. */
function newestBackup(options: Shared, database: string): string | undefined {
  const scheduled = copiesIn(backupFolderIn(settingsOf(options)), database).slice(0, 1);
  const neighbours = existsSync(dirname(database)) ? readdirSync(dirname(database)) : [];
  const beforeUpgrades = neighbours
    .map((name) => join(dirname(database), name))
    .filter((path) => path.startsWith(database) && /^\.format-\d+\.backup$/.test(path.slice(database.length)));
  return [...scheduled, ...beforeUpgrades].sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs)[0];
}
