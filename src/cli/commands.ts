import type { Command } from "commander";

type AddCommand = (program: Command) => void;

/** In the order of the help. Each is loaded only when it is wanted, since code takes memory even if it never runs. */
const COMMANDS: Record<string, () => Promise<AddCommand>> = {
  serve: async () => (await import("./serve.ts")).addServe,
  demo: async () => (await import("./demo.ts")).addDemo,
  sandbox: async () => (await import("./sandbox.ts")).addSandbox,
  trigger: async () => (await import("./trigger.ts")).addTrigger,
  send: async () => (await import("./send.ts")).addSend,
  check: async () => (await import("./check.ts")).addCheck,
  status: async () => (await import("./status.ts")).addStatus,
  reload: async () => (await import("./reload.ts")).addReload,
  alerts: async () => (await import("./alerts.ts")).addAlerts,
  lists: async () => (await import("./lists.ts")).addLists,
  explain: async () => (await import("./explain.ts")).addExplain,
  query: async () => (await import("./query.ts")).addQuery,
  report: async () => (await import("./report.ts")).addReport,
  reconcile: async () => (await import("./reconcile.ts")).addReconcile,
  retry: async () => (await import("./retry.ts")).addRetry,
  resend: async () => (await import("./resend.ts")).addResend,
  backup: async () => (await import("./backup.ts")).addBackup,
  restore: async () => (await import("./restore.ts")).addRestore,
  forget: async () => (await import("./forget.ts")).addForget,
  install: async () => (await import("./install.ts")).addInstall,
};

/** Adds the command of that name. Any other name gets them all, as the help and the commands in `lists` need. */
export async function addCommands(program: Command, name = ""): Promise<void> {
  for (const [key, load] of Object.entries(COMMANDS)) {
    if (key !== name && Object.hasOwn(COMMANDS, name)) continue;
    const add = await load();
    add(program);
  }
}
