import { addAlerts } from "./alerts.ts";
import { addBackup } from "./backup.ts";
import { addCheck } from "./check.ts";
import { addDemo } from "./demo.ts";
import { addExplain } from "./explain.ts";
import { addForget } from "./forget.ts";
import { addInstall } from "./install.ts";
import { addLists } from "./lists.ts";
import { addQuery } from "./query.ts";
import { addReconcile } from "./reconcile.ts";
import { addReload } from "./reload.ts";
import { addReport } from "./report.ts";
import { addResend } from "./resend.ts";
import { addRestore } from "./restore.ts";
import { addRetry } from "./retry.ts";
import { addSandbox } from "./sandbox.ts";
import { addSend } from "./send.ts";
import { addStatus } from "./status.ts";
import { addTrigger } from "./trigger.ts";

/** Every command but `serve`, in the order of the help. */
export const COMMANDS = [
  addDemo,
  addSandbox,
  addTrigger,
  addSend,
  addCheck,
  addStatus,
  addReload,
  addAlerts,
  addLists,
  addExplain,
  addQuery,
  addReport,
  addReconcile,
  addRetry,
  addResend,
  addBackup,
  addRestore,
  addForget,
  addInstall,
];
