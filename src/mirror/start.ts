import type * as z from "zod";
import type { WorkerTools } from "../db/store.ts";
import { mirrorProblems } from "./problems.ts";
import { SECOND_LOOK_MS } from "./records/absences.ts";
import { RESOURCES } from "./resources/index.ts";
import { IDENTITY } from "./resources/locations.ts";
import type { providerSettings } from "./settings.ts";
import { type MirrorHealth, type MirrorStatus, mirrorHealth, mirrorStatus } from "./status.ts";
import { type Fit, fitter, sizeOfMirror, watchFit } from "./sweep-cost.ts";
import { DISPATCH_GATHER_MS, dispatchEvents } from "./sync/dispatch.ts";
import type { Patterns } from "./sync/sweeper.ts";
import { KEY_MISSING, Sync } from "./sync/sync.ts";

interface MirrorOptions extends WorkerTools {
  provider: z.output<typeof providerSettings>;
  sweeps: Patterns;
  /** The provider is simulated, so its answers never lag. */
  isSandbox?: boolean | undefined;
}

export interface RunningMirror {
  sync: Sync;
  status(): MirrorStatus;
}

const SANDBOX_SECOND_LOOK_MS = 200;

/** Sets the read engine to work on every resource. Without an API key there is no mirror, and events are only kept. */
export function startMirror(options: MirrorOptions): RunningMirror | null {
  const mirror = readWithKey(options);
  const dispatch = options.spawn("dispatch", () => dispatchEvents(options.store, mirror?.sync ?? null));
  options.store.committed.on("events", () => dispatch.wake(DISPATCH_GATHER_MS));
  if (!mirror) options.log.warn(KEY_MISSING);
  return mirror;
}

function readWithKey({ provider, sweeps, isSandbox, ...tools }: MirrorOptions): RunningMirror | null {
  const { store, problems, spawn, log } = tools;
  const { key } = provider;
  if (!key) return null;
  const sync = new Sync({
    ...tools,
    resources: RESOURCES,
    identity: IDENTITY,
    provider: { ...provider, key },
    patterns: sweeps,
    secondLookMs: isSandbox ? SANDBOX_SECOND_LOOK_MS : SECOND_LOOK_MS,
  });
  const fitOf = fitter(sweeps, store.clock.now());
  const fitNow = (): Fit => fitOf(sizeOfMirror(store), sync.budget.limits());
  const health = (): MirrorHealth => mirrorHealth(store, sync, fitNow(), problems);
  watchFit(fitNow, store, spawn, log);
  problems.watch(() => mirrorProblems(health(), store.clock.now()));
  return { sync, status: () => mirrorStatus(store, sync, health()) };
}
