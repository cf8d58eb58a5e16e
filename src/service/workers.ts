import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import type { OpenAPIHono } from "@hono/zod-openapi";
import { createAdmin } from "../admin/app.ts";
import type { Parts } from "../admin/parts.ts";
import type { AdminRequest, AdminResponse } from "../admin/port.ts";
import { heartbeat, ProblemWatch } from "../admin/status/monitors.ts";
import type { Status } from "../admin/status/schema.ts";
import { statusOf } from "../admin/status/status.ts";
import { type FaultyEntry, parseAroundFaults, parseConfig } from "../config/config.ts";
import { backupFolderIn } from "../config/main-thread.ts";
import { DamageNote } from "../db/damage-note.ts";
import { EventLog } from "../db/event-log.ts";
import type { InboxEvent, InboxMarker } from "../db/files.ts";
import { versionOf } from "../db/migrations.ts";
import { openBlank, openReadOnly, openStore } from "../db/open.ts";
import { LOGS } from "../db/schema.ts";
import { emptySpill, refuseWhileOlderRuns } from "../db/spill.ts";
import type { Store } from "../db/store.ts";
import { checkedMatcher } from "../delivery/filter.ts";
import { Forwarder } from "../delivery/forwarder.ts";
import type { RunJob } from "../lib/child-process.ts";
import type { World } from "../lib/http-client.ts";
import { createLogger, type Logger } from "../lib/log.ts";
import type { Pulse, Remote } from "../lib/threads.ts";
import { IDLE, type Spawn, Worker } from "../lib/worker.ts";
import { Backups } from "../maintenance/backups.ts";
import { databaseReplaced, leapIfBehind, memoOf, setAsideForeignWal } from "../maintenance/continuity.ts";
import { DamageCheck } from "../maintenance/damage-check.ts";
import { Eraser } from "../maintenance/erasure/eraser.ts";
import { pruner } from "../maintenance/retention.ts";
import { SECOND_LOOK_MS } from "../mirror/records/absences.ts";
import { RESOURCES } from "../mirror/resources/index.ts";
import { IDENTITY } from "../mirror/resources/locations.ts";
import { type Fit, fitter, sizeOfMirror, watchFit } from "../mirror/sweep-cost.ts";
import { DISPATCH_GATHER_MS, dispatchEvents } from "../mirror/sync/dispatch.ts";
import { KEY_MISSING, Sync } from "../mirror/sync/sync.ts";
import type { Problem } from "../problems/problems.ts";
import { checkReport } from "../reports/report.ts";
import { ReportScheduler } from "../reports/scheduler.ts";
import type { MainThread, StartOptions, Workers } from "./protocol.ts";

const MEMO_GATHER_MS = 200;
const SANDBOX_SECOND_LOOK_MS = 200;

export interface WorkersOptions {
  world: World;
  pulse: Pulse;
  runErrand: RunJob;
  migrationsFolder?: string | undefined;
}

/** The workers' thread: wires, starts and stops everything but the receiver. It runs once, with one set of settings. */
export class WorkersThread implements Workers {
  /** The main thread. Set before the first call. */
  host!: Remote<MainThread>;

  private readonly log: Logger;
  private readonly stopping = new AbortController();
  private readonly workers: Worker[] = [];
  private readonly answering = new Set<Promise<unknown>>();
  private store: Store | undefined;
  private damage: DamageNote | undefined;
  private running: { parts: Parts; events: EventLog; admin: OpenAPIHono } | undefined;
  private stopped: Promise<void> | undefined;

  constructor(private readonly options: WorkersOptions) {
    this.log = createLogger(options.world.clock, { write: (line) => void this.host.log(line) });
    // Each long poll listens for the stop.
    setMaxListeners(0, this.stopping.signal);
  }

  check({ settings, database }: StartOptions): void {
    const { destination, report } = parseConfig(settings);
    let sqlite = openBlank();
    try {
      // A `where` or a report may use the owner's own tables. A database that cannot be read is no fault of the settings.
      const existing = existsSync(database) && openReadOnly(database, this.options.migrationsFolder);
      if (existing && versionOf(existing, this.options.migrationsFolder).applied > 0) sqlite = existing;
    } catch {}
    try {
      for (const each of destination) checkedMatcher(sqlite, each);
      for (const each of report) checkReport(sqlite, each);
    } finally {
      sqlite.close();
    }
  }

  start(brief: StartOptions): InboxMarker | null {
    const damage = new DamageNote(brief.database, backupFolderIn(brief.settings));
    this.damage = damage;
    return this.notingDamage(() => this.wire(brief, damage));
  }

  private wire(brief: StartOptions, damage: DamageNote): InboxMarker | null {
    const { settings, database, memo, forgotten, installedAs, isSandbox, outage } = brief;
    const { host, log, spawn } = this;
    const { world, pulse, runErrand, migrationsFolder } = this.options;
    const { config, held } = parseAroundFaults(settings);
    config.database = database;

    refuseWhileOlderRuns(database);
    setAsideForeignWal(database, memo, world.clock.now());
    const onIncident = (trouble: Problem): void => void host.keepIncident(trouble);
    const store = openStore(database, { clock: world.clock, log, pulse, onIncident, migrationsFolder });
    this.store = store;
    if (leapIfBehind(store, memo)) void host.keepIncident(databaseReplaced("is new, or older than the one last used"));
    const eraser = new Eraser({ store, pulse, inbox: host, backupFolder: config.backup.folder });
    eraser.catchUpWith(forgotten);
    spawn("erasure", () => eraser.resume());

    const { key } = config.provider;
    const heldIn = (list: FaultyEntry["list"]): FaultyEntry[] => held.filter((each) => each.list === list);
    const forwarder = new Forwarder(config.destination, heldIn("destination"), {
      store,
      world,
      log,
      spawn,
      pulse,
      instance: config.name,
      isSandbox,
      stuckIn: brief.stuckIn,
    });
    const provider = key && { ...config.provider, key };
    const sync = provider
      ? new Sync({
          store,
          world,
          log,
          spawn,
          resources: RESOURCES,
          identity: IDENTITY,
          provider,
          patterns: config.sweeps,
          secondLookMs: isSandbox ? SANDBOX_SECOND_LOOK_MS : SECOND_LOOK_MS,
        })
      : null;
    const fitOf = fitter(config.sweeps, world.clock.now());
    const fit = (): Fit => fitOf(sizeOfMirror(store), sync?.budget.limits() ?? config.provider.limits);
    if (sync) watchFit(fit, store, spawn, log);
    else log.warn(KEY_MISSING);
    const events = new EventLog(store, config.receiver.duplicate_window);
    emptySpill(database, events, pulse, onIncident);

    const dispatch = spawn("dispatch", () => dispatchEvents(store, sync));
    store.committed.on("events", () => dispatch.wake(DISPATCH_GATHER_MS));
    spawn("retention", pruner(store, config.retention));
    const memoKeeper = spawn("memo", () => host.keepMemo(memoOf(store)).then(() => IDLE));
    for (const name of LOGS) store.committed.on(name, () => memoKeeper.wake(MEMO_GATHER_MS));

    const care = { config, store, log, damage, runErrand };
    const backups = config.backup.folder ? new Backups(config.backup.folder, care) : null;
    if (backups) spawn("backup", backups.step);
    const inspection = new DamageCheck(care);
    spawn("inspection", inspection.step);

    const reporter = new ReportScheduler(heldIn("report"), { config, store, log, spawn, runErrand });

    const parts: Parts = {
      config,
      store,
      log,
      host,
      pulse,
      heartbeat: config.heartbeat.url ? { accepted_at: null, error: null } : null,
      installedAs,
      sync,
      fit,
      forwarder,
      reporter,
      damage,
      backups,
      inspection,
      lastStatus: null,
      eraser,
      workers: this.workers,
      stopping: this.stopping.signal,
    };
    if (config.heartbeat.url) spawn("heartbeat", heartbeat(config.heartbeat.url, world, parts));
    // A held destination may turn out to follow problems, and must then have missed none.
    if (heldIn("destination").length > 0 || config.destination.some(({ stream }) => stream === "problems"))
      spawn("problems", new ProblemWatch(parts, outage).step);
    this.running = { parts, events, admin: createAdmin(parts) };
    this.publishStatus();
    return events.marker();
  }

  take(events: InboxEvent[], movedBefore: number): void {
    this.checkFiles();
    this.notingDamage(() => this.up().events.take(events, movedBefore));
  }

  catchUp(): void {
    this.up().parts.sync?.catchUp();
  }

  status(): Promise<Status> {
    this.checkFiles();
    return statusOf(this.up().parts);
  }

  async answer({ url, ...init }: AdminRequest): Promise<AdminResponse> {
    const answering = Promise.resolve(this.up().admin.fetch(new Request(url, init)));
    this.answering.add(answering);
    const response = await answering.finally(() => this.answering.delete(answering));
    return { status: response.status, headers: [...response.headers], body: await response.arrayBuffer() };
  }

  /** Lets the work in hand finish, then closes the database. */
  stop(): Promise<void> {
    this.stopping.abort();
    this.stopped ??= (async () => {
      const { store, running } = this;
      const workers = this.workers.map((worker) => worker.stop());
      await Promise.allSettled([running?.parts.forwarder.stop(), ...workers, ...this.answering]);
      if (!store) return;
      try {
        if (running && !store.hasMoved()) await this.host.keepMemo(memoOf(store));
      } finally {
        store.close();
      }
    })().catch((error) => this.log.error({ err: error }, "the database was not closed cleanly"));
    return this.stopped;
  }

  /** SQLite goes on writing to a file that has been removed or replaced, so all that is written would be lost. */
  checkFiles(): void {
    if (this.stopping.signal.aborted || !this.store?.hasMoved()) return;
    const what = "or its write-ahead log was removed, moved or replaced while in use";
    void this.stop();
    void this.host.giveUp(`the database ${what}`);
    void this.host.keepIncident(databaseReplaced(what));
  }

  /** Gives the main thread recent figures to show if this thread is lost. */
  publishStatus(): void {
    if (!this.running || this.stopping.signal.aborted) return;
    statusOf(this.running.parts).then(this.host.keepStatus, () => {});
  }

  private notingDamage<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      this.damage?.meet(error);
      throw error;
    }
  }

  private up(): NonNullable<WorkersThread["running"]> {
    if (!this.running || this.stopping.signal.aborted) throw new Error("it is being replaced");
    return this.running;
  }

  private readonly spawn: Spawn = (name, step) => {
    const worker = new Worker(name, step, this.options.world.clock, this.log, (error) => this.damage?.meet(error));
    this.workers.push(worker);
    if (this.stopping.signal.aborted) void worker.stop();
    else worker.wake();
    return worker;
  };
}
