import { Argument, type Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import type { Reconciling } from "../admin/routes/mirror.ts";
import { progressInWords } from "../admin/status/in-words.ts";
import type { Status } from "../admin/status/schema.ts";
import type { AdminConfig } from "../config/main-thread.ts";
import { SECOND, sleep } from "../lib/clock.ts";
import { OperatorError } from "../lib/errors.ts";
import { WORLD } from "../lib/http-client.ts";
import { counted } from "../lib/text.ts";
import { FAMILIES } from "../mirror/resources/index.ts";
import { adminOf, define, onRun, print, say } from "./command.ts";

/** While one of these lasts, there is no progress to wait for. */
const BLOCKERS = ["key_refused", "other_account", "provider_down", "reads_paused", "database_locked"];

interface Task {
  name: string;
  state: "running" | "done" | "failed";
  detail: string;
}

function tasksIn({ mirror }: Status, { sweeps, location }: Reconciling): Task[] {
  if (location) {
    const name = `location ${location}`;
    const repair = mirror?.repairs.find((repair) => repair.location === location);
    if (!repair) return [{ name, state: "done", detail: "done" }];
    if (repair.reads_waiting === 0) return [{ name, state: "failed", detail: `failed: ${repair.error}` }];
    return [{ name, state: "running", detail: `${counted(repair.reads_waiting, "read")} to go` }];
  }
  return (mirror?.sweeps ?? [])
    .filter(({ name }) => sweeps.includes(name))
    .map(({ name, ...sweep }) => {
      if (sweep.state === "idle") return { name, state: "done", detail: "done" };
      if (sweep.state === "failed") return { name, state: "failed", detail: `failed: ${sweep.error}` };
      return { name, state: "running", detail: progressInWords({ name, ...sweep }) };
    });
}

async function watch(config: AdminConfig, started: Reconciling, onProgress: (task: Task) => void): Promise<Task[]> {
  const tasks = new Map<string, Task>();
  for (;;) {
    await sleep(WORLD.clock, SECOND / 2);
    const status = await callAdmin<Status>(config, "/v1/status");
    for (const task of tasksIn(status, started)) {
      const last = tasks.get(task.name);
      // A sweep that has finished may start again by its schedule while another is still going.
      if (last && (last.state !== "running" || last.detail === task.detail)) continue;
      tasks.set(task.name, task);
      onProgress(task);
    }
    if ([...tasks.values()].every(({ state }) => state !== "running")) return [...tasks.values()];
    const blocker = [...status.problems, ...status.warnings].find(({ code }) => BLOCKERS.includes(code));
    if (blocker) throw new OperatorError(`${blocker.problem} ${blocker.remedy}`);
  }
}

export function addReconcile(program: Command): void {
  const command = define(
    program,
    "reconcile",
    "Read everything again now, or one family, or one location.",
    "reconcile",
    "reconcile reviews",
    "reconcile --location 1800289",
  )
    .addArgument(new Argument("[family]").choices(FAMILIES))
    .option("--location <id>", "only this location, by its number or store id")
    .option("--no-wait", "start it and return")
    .option("--allow-deletions", "only allow the deletions that status shows as held, or accept a new account");

  onRun<{ location?: string; wait: boolean; allowDeletions?: boolean }>(command, async (options, family) => {
    const config = adminOf(options);
    if (options.allowDeletions) {
      if (family || options.location)
        throw new OperatorError("--allow-deletions allows all that are held: give it alone");
      const allowed = await callAdmin<{ count: number }>(config, "/v1/deletions/allow", {});
      return print(options, allowed, `Allowed ${counted(allowed.count, "deletion")}.`);
    }
    const started = await callAdmin<Reconciling>(config, "/v1/reconcile", { family, location: options.location });
    if (!options.wait) return print(options, started, "Started. `listingsd status` shows the progress.");

    const tasks = await watch(config, started, ({ name, detail }) => options.json || say(`${name}: ${detail}`));
    const ok = tasks.every(({ state }) => state === "done");
    print(options, { ok, tasks }, ok ? "Reconciled." : "Not everything could be read: `listingsd status` says more.");
    if (!ok) process.exitCode = 1;
  });
}
