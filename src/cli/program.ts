// Reads the command line, runs the command, and prints its error.

import { Command } from "commander";
import { backupFolderIn } from "../config/main-thread.ts";
import { DamageNote } from "../db/damage-note.ts";
import { codeOf, isDamage, messageOf, OperatorError } from "../lib/errors.ts";
import { complain } from "../lib/log.ts";
import { forInstance, printable } from "../lib/text.ts";
import { BUILD } from "../lib/version.ts";
import { inWords } from "../problems/problems.ts";
import { adminOf, type Shared, settingsOf } from "./command.ts";
import { addCommands } from "./commands.ts";

const program = new Command("listingsd")
  .description("Receives Listings API webhooks, keeps a true mirror in SQLite, and forwards the changes.")
  .version(BUILD)
  .option("-c, --config <file>", "the settings file (or set LISTINGSD_CONFIG)")
  .option("-n, --name <instance>", "an instance made by `listingsd install --name`")
  .option("--json", "print JSON")
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError("(--help says more)")
  .addHelpText("after", "\nExample:\n  listingsd demo");

/** Records that a command found the database damaged, so that `status` shows it. Returns the error to print. */
function recordDamage(options: Shared, error: unknown): OperatorError {
  const note = new DamageNote(adminOf(options).database, backupFolderIn(settingsOf(options)));
  return new OperatorError(inWords(note.raise(messageOf(error))));
}

async function run(): Promise<void> {
  // SQL that opens with a comment would be taken for an option, unless a space comes first.
  const argv = process.argv.map((argument) => argument.replace(/^--\s/, " $&"));
  const [name] = program.parseOptions(argv.slice(2)).operands;
  await addCommands(program, name);
  await program.parseAsync(argv).catch(async (error: unknown) => {
    // `restore` reads other files than the database, and says itself which one is damaged.
    if (!isDamage(error) || name === "restore") throw error;
    throw recordDamage(program.opts(), error);
  });
}

// A closed pipe, as in `listingsd check | head`, is not an error, so the command's own exit code is kept.
process.stdout.on("error", (error) => process.exit(codeOf(error) === "EPIPE" ? process.exitCode : 1));

run().catch((error: unknown) => {
  if (!(error instanceof OperatorError)) throw error;
  complain(`listingsd: ${printable(forInstance(program.opts().name, error.message))}`);
  process.exitCode = 1;
});
