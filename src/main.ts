import { Command } from "commander";
import { addBackup } from "./cli/backup.ts";
import { addCheck } from "./cli/check.ts";
import { addDemo } from "./cli/demo.ts";
import { addInstall } from "./cli/install.ts";
import { addLists } from "./cli/lists.ts";
import { addReconcile } from "./cli/reconcile.ts";
import { addRestore } from "./cli/restore.ts";
import { addRetry } from "./cli/retry.ts";
import { addSend } from "./cli/send.ts";
import { addServe } from "./cli/serve.ts";
import { addStatus } from "./cli/status.ts";
import { codeOf, OperatorError } from "./support/errors.ts";
import { forInstance, printable } from "./support/text.ts";
import { VERSION } from "./support/version.ts";

const program = new Command("listingsd")
  .description("Receives Listings API webhooks, keeps a true mirror in SQLite, and forwards the changes.")
  .version(VERSION)
  .option("-c, --config <file>", "the settings file (or set LISTINGSD_CONFIG)")
  .option("-n, --name <instance>", "an instance made by `listingsd install --name`")
  .option("--json", "print JSON")
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError("(--help says more)")
  .addHelpText("after", "\nExample:\n  listingsd demo");

const commands = [
  addServe,
  addDemo,
  addSend,
  addCheck,
  addStatus,
  addLists,
  addReconcile,
  addRetry,
  addBackup,
  addRestore,
  addInstall,
];
for (const add of commands) add(program);

// As in `listingsd changes --follow | head`. The service replaces this, as it must outlive its log.
process.stdout.on("error", (error) => process.exit(codeOf(error) === "EPIPE" ? 0 : 1));

program.parseAsync().catch((error: unknown) => {
  if (!(error instanceof OperatorError)) throw error;
  console.error(`listingsd: ${printable(forInstance(program.opts().name, error.message))}`);
  process.exitCode = 1;
});
