import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import type { OpenAPIHono } from "@hono/zod-openapi";
import { createAdmin } from "./admin/app.ts";
import { heartbeat } from "./admin/heartbeat.ts";
import type { Parts } from "./admin/parts.ts";
import { ProblemWatch } from "./admin/problem-watch.ts";
import type { Status } from "./admin/status/schema.ts";
import { statusOf } from "./admin/status/status.ts";
import { Backups } from "./care/backups.ts";
import { Inspection } from "./care/inspection.ts";
import { backupFolderIn } from "./config/receiving.ts";
import { type Held, parseAroundFaults, parseConfig } from "./config.ts";
import { checkedMatcher } from "./delivery/filter.ts";
import { Forwarder } from "./delivery/forwarder.ts";
import { Eraser } from "./erasure/eraser.ts";
import type { RunErrand } from "./errands.ts";
import { SECOND_LOOK_MS } from "./mirror/absences.ts";
import type { AdminRequest, AdminResponse, Brief, Host, InboxEvent, Marker, Workers } from "./receiver/protocol.ts";
import { checkReport } from "./reports/report.ts";
import { Reporter } from "./reports/reporter.ts";
import { type Fit, fitter, sizeOfMirror, watchFit } from "./resources/fit.ts";
import { RESOURCES } from "./resources/index.ts";
import { IDENTITY } from "./resources/locations.ts";
import { databaseReplaced, leapIfBehind, memoOf, setAsideForeignWal } from "./store/continuity.ts";
import { DamageNote } from "./store/damage-note.ts";
import { EventLog } from "./store/event-log.ts";
import { openReadOnly, versionOf } from "./store/identity.ts";
import { openBlank, openStore } from "./store/open.ts";
import { pruner } from "./store/retention.ts";
import { LOGS } from "./store/schema.ts";
import { emptySpill, refuseWhileOlderRuns } from "./store/spill.ts";
import type { Store } from "./store/store.ts";
import type { Remote } from "./support/calls.ts";
import { createLogger, type Logger } from "./support/log.ts";
import type { World } from "./support/outbound.ts";
import type { Pulse } from "./support/pulse.ts";
import type { Trouble } from "./support/trouble.ts";
import { IDLE, type Spawn, Worker } from "./support/worker.ts";
import { DISPATCH_GATHER_MS, dispatchEvents } from "./sync/dispatch.ts";
import { KEY_MISSING, Sync } from "./sync/sync.ts";

const MEMO_GATHER_MS = 200;
const SANDBOX_SECOND_LOOK_MS = 200;

export interface ServiceOptions {
  world: World;
  pulse: Pulse;
  runErrand: RunErrand;
  migrationsFolder?: string | undefined;
}

/** The workers' thread: wires, starts and stops everything but the receiver. It runs once, with one set of settings. */
export class Service implements Workers {
  /** The main thread. Set before the first call. */
  host!: Remote<Host>;

  private readonly log: Logger;
  private readonly stopping = new AbortController();
  private readonly workers: Worker[] = [];
  private readonly answering = new Set<Promise<unknown>>();
  private store: Store | undefined;
  private damage: DamageNote | undefined;
  private running: { parts: Parts; events: EventLog; admin: OpenAPIHono } | undefined;
  private stopped: Promise<void> | undefined;

  constructor(private readonly options: ServiceOptions) {
    this.log = createLogger(options.world.clock, { write: (line) => void this.host.log(line) });
    // Each long poll listens for the stop.
    setMaxListeners(0, this.stopping.signal);
  }

  check({ settings, database }: Brief): void {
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

  start(brief: Brief): Marker | null {
    const damage = new DamageNote(brief.database, backupFolderIn(brief.settings));
    this.damage = damage;
    return this.notingDamage(() => this.wire(brief, damage));
  }

  private wire(brief: Brief, damage: DamageNote): Marker | null {
    const { settings, database, memo, forgotten, installedAs, isSandbox, outage } = brief;
    const { host, log, spawn } = this;
    const { world, pulse, runErrand, migrationsFolder } = this.options;
    const { config, held } = parseAroundFaults(settings);
    config.database = database;

    refuseWhileOlderRuns(database);
    setAsideForeignWal(database, memo, world.clock.now());
    const onIncident = (trouble: Trouble): void => void host.keepIncident(trouble);
    const store = openStore(database, { clock: world.clock, log, pulse, onIncident, migrationsFolder });
    this.store = store;
    if (leapIfBehind(store, memo)) void host.keepIncident(databaseReplaced("is new, or older than the one last used"));
    const eraser = new Eraser({ store, pulse, inbox: host, backupFolder: config.backup.folder });
    eraser.catchUpWith(forgotten);
    spawn("erasure", () => eraser.resume());

    const { key } = config.provider;
    const heldIn = (list: Held["list"]): Held[] => held.filter((each) => each.list === list);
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
    const inspection = new Inspection(care);
    spawn("inspection", inspection.step);

    const reporter = new Reporter(heldIn("report"), { config, store, log, spawn, runErrand });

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

  private up(): NonNullable<Service["running"]> {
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
