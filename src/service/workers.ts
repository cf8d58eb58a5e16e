import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import type { OpenAPIHono } from "@hono/zod-openapi";
import { createAdmin } from "../admin/app.ts";
import { addMetrics } from "../admin/metrics.ts";
import { addDocument } from "../admin/openapi.ts";
import { type PersonalPages, personalPages } from "../admin/page/personal.ts";
import { addPage } from "../admin/page/routes.ts";
import type { AdminRequest, AdminResponse } from "../admin/port.ts";
import { addExplainRoute, addForgetRoute, addReportRoute } from "../admin/routes/actions.ts";
import { addAlertRoutes } from "../admin/routes/alerts.ts";
import { addDeliveryRoutes } from "../admin/routes/deliveries.ts";
import { addLogRoutes } from "../admin/routes/logs.ts";
import { addMirrorRoutes } from "../admin/routes/mirror.ts";
import { addRecordRoutes } from "../admin/routes/records.ts";
import { addResendRoute } from "../admin/routes/resend.ts";
import { heartbeat, ProblemWatch } from "../admin/status/monitors.ts";
import type { Status } from "../admin/status/schema.ts";
import { StatusReporter } from "../admin/status/status.ts";
import { unheardProblems } from "../admin/status/unheard-problems.ts";
import { watchForAlerts } from "../alerts/watcher.ts";
import { parseAroundFaults, parseConfig } from "../config/config.ts";
import { backupFolderIn } from "../config/main-thread.ts";
import { DamageNote } from "../db/damage-note.ts";
import { EventLog } from "../db/event-log.ts";
import { diskProblems, type InboxEvent, type InboxMarker } from "../db/files.ts";
import { versionOf } from "../db/migrations.ts";
import { openBlank, openReadOnly, openStore } from "../db/open.ts";
import { LOGS } from "../db/schema.ts";
import { emptySpill } from "../db/spill.ts";
import type { Store } from "../db/store.ts";
import { Forwarder } from "../delivery/forwarder.ts";
import { checkedMatcher } from "../delivery/routing/filter.ts";
import { withEveryShop } from "../delivery/shops.ts";
import type { PageAnswer, PageRequest } from "../inbox/page-gate.ts";
import type { RunJob } from "../lib/child-process.ts";
import type { World } from "../lib/http-client.ts";
import { createLogger, type Logger } from "../lib/log.ts";
import type { Pulse, Remote } from "../lib/threads.ts";
import { IDLE, type Spawn, Worker } from "../lib/worker.ts";
import { startBackups } from "../maintenance/backups.ts";
import { describeDatabase, leapIfBehind, setAsideForeignWal } from "../maintenance/continuity.ts";
import { DamageCheck } from "../maintenance/damage-check.ts";
import { Eraser } from "../maintenance/erasure/eraser.ts";
import { pruner, retentionDoubts } from "../maintenance/retention.ts";
import { Freshness } from "../mirror/behind.ts";
import { startMirror } from "../mirror/start.ts";
import type { Sync } from "../mirror/sync/sync.ts";
import { type Problem, problem, RaisedProblems } from "../problems/problems.ts";
import { checkReport } from "../reports/report.ts";
import { ReportScheduler } from "../reports/scheduler.ts";
import type { MainThread, StartOptions, Workers } from "./protocol.ts";

const LAST_KNOWN_GATHER_MS = 200;

export interface WorkersOptions {
  world: World;
  pulse: Pulse;
  runJob: RunJob;
  migrationsFolder?: string | undefined;
}

interface Running {
  events: EventLog;
  sync: Sync | null;
  forwarder: Forwarder;
  reporter: StatusReporter;
  admin: OpenAPIHono;
  pages: PersonalPages;
}

/** The workers' thread: wires, starts and stops everything but the receiver. It runs once, with one set of settings. */
export class WorkersThread implements Workers {
  /** The main thread. Set before the first call. */
  mainThread!: Remote<MainThread>;

  private readonly log: Logger;
  private readonly stopping = new AbortController();
  private readonly workers: Worker[] = [];
  private readonly answering = new Set<Promise<unknown>>();
  private store: Store | undefined;
  private damage: DamageNote | undefined;
  private running: Running | undefined;
  private stopped: Promise<void> | undefined;

  constructor(private readonly options: WorkersOptions) {
    this.log = createLogger(options.world.clock, { write: (line) => void this.mainThread.log(line) });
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
      for (const each of destination.filter(({ where }) => where !== undefined)) checkedMatcher(sqlite, each);
      for (const each of report) checkReport(sqlite, each);
    } finally {
      sqlite.close();
    }
  }

  async start(startOptions: StartOptions): Promise<InboxMarker | null> {
    const damage = new DamageNote(startOptions.database, backupFolderIn(startOptions.settings));
    this.damage = damage;
    return this.wire(startOptions, damage).catch((error) => {
      damage.meet(error);
      throw error;
    });
  }

  private async wire(options: StartOptions, damage: DamageNote): Promise<InboxMarker | null> {
    const { settings, database, linkKey, lastKnown, forgotten, installedAs, isSandbox, stuckIn, outage } = options;
    const { mainThread, log, spawn, workers } = this;
    const { world, pulse, runJob, migrationsFolder } = this.options;
    const { config, held } = parseAroundFaults(settings);
    const { name, sweeps, destination: destinations } = config;
    const stopping = this.stopping.signal;

    setAsideForeignWal(database, lastKnown, world.clock.now());
    const onIncident = (incident: Problem): void => void mainThread.keepIncident(incident);
    const store = await openStore(database, {
      clock: world.clock,
      random: world.random,
      log,
      runJob,
      signal: stopping,
      onIncident,
      migrationsFolder,
    });
    if (stopping.aborted) store.close();
    stopping.throwIfAborted();
    this.store = store;
    const replaced = leapIfBehind(store, lastKnown);
    if (replaced) onIncident(replaced);
    const problems = new RaisedProblems(world.clock);
    const tools = { store, world, log, pulse, spawn, problems };

    const eraser = new Eraser({
      store,
      pulse,
      runJob,
      signal: stopping,
      inbox: mainThread,
      backupFolder: config.backup.folder,
    });
    eraser.catchUpWith(forgotten);
    const erasureResumer = spawn("erasure", () => eraser.resume());
    store.committed.on("forgotten", () => erasureResumer.wake());

    watchForAlerts(tools, config.alerts);
    const mirror = startMirror({ ...tools, provider: config.provider, sweeps, isSandbox });
    const sync = mirror?.sync ?? null;
    const freshness = new Freshness(store, sync);
    const forwarder = new Forwarder(destinations, held.destination, {
      ...tools,
      instance: name,
      signer: config.pageUrl && linkKey ? { url: config.pageUrl, key: linkKey } : undefined,
      isSandbox,
      stuckIn,
      freshness,
      hasMirror: sync !== null,
      hasSheet: config.sheet !== null,
    });
    const events = new EventLog(store, config.receiver.duplicate_window);
    emptySpill(database, events, pulse, onIncident);

    spawn("retention", pruner(store, config.retention));
    problems.watch(() => retentionDoubts(config.retention).map((doubt) => problem("retention_unclear", doubt)));
    problems.watch(() => diskProblems(store.path));
    const lastKnownKeeper = spawn("memo", () => mainThread.keepLastKnown(describeDatabase(store)).then(() => IDLE));
    for (const each of LOGS) store.committed.on(each, () => lastKnownKeeper.wake(LAST_KNOWN_GATHER_MS));

    const scheduled = { ...tools, timezone: sweeps.timezone, runJob };
    const backups = startBackups(config.backup, { ...scheduled, database, damage });
    const damageCheck = new DamageCheck({ ...scheduled, database, damage });
    const reports = new ReportScheduler(config.report, held.report, {
      ...scheduled,
      destinations,
      heldDestinations: held.destination,
      freshness,
    });

    const parts = { mirror, freshness, forwarder, reports, backups, damageCheck };
    const reporter = new StatusReporter({
      name,
      timezone: config.timezone,
      situation: { ...settings, installedAs },
      store,
      problems,
      damage,
      workers,
      receiver: mainThread.report,
      ...parts,
    });
    if (config.heartbeat.url) spawn("heartbeat", heartbeat(config.heartbeat.url, reporter, tools));
    // A destination whose settings are faulty may turn out to follow problems once they are mended, and must miss none.
    const areProblemsFollowed = destinations.some(({ stream }) => stream === "problems");
    if (held.destination.length > 0 || areProblemsFollowed) spawn("problems", new ProblemWatch(reporter, outage).step);
    const standIns = areProblemsFollowed || config.heartbeat.url ? [] : withEveryShop(destinations);
    if (standIns.length > 0) spawn("unheard problems", unheardProblems(reporter, standIns));

    const admin = createAdmin({ damage, log, stopping });
    const sources = { store, pulse, sync, freshness, forwarder, stopping };
    addLogRoutes(admin, store, stopping);
    addAlertRoutes(admin, sources);
    addRecordRoutes(admin, store);
    addMirrorRoutes(admin, store, sync);
    addDeliveryRoutes(admin, store, stopping);
    addResendRoute(admin, store, forwarder, stopping);
    addReportRoute(admin, reports, stopping);
    addForgetRoute(admin, eraser, erasureResumer, log);
    addExplainRoute(admin, sources, installedAs);
    addDocument(admin);
    addMetrics(admin, reporter);
    addPage(admin, sources, reporter, config.timezone);

    const pages = personalPages(sources, { name, timezone: config.timezone, linkKey });

    this.running = { events, sync, forwarder, reporter, admin, pages };
    this.publishStatus();
    return events.marker();
  }

  take(events: InboxEvent[], movedBefore: number): void {
    this.checkFiles();
    this.notingDamage(() => this.up().events.take(events, movedBefore));
  }

  catchUp(): void {
    this.up().sync?.catchUp();
  }

  status(): Promise<Status> {
    this.checkFiles();
    return this.up().reporter.status();
  }

  async answer({ url, ...init }: AdminRequest): Promise<AdminResponse> {
    const response = await this.beforeStopping(Promise.resolve(this.up().admin.fetch(new Request(url, init))));
    return { status: response.status, headers: [...response.headers], body: await response.arrayBuffer() };
  }

  async buildPage(request: PageRequest): Promise<PageAnswer | null> {
    return this.beforeStopping(this.up().pages(request)).catch((error) => {
      if (!this.damage?.meet(error)) this.log.error({ err: error }, "a person's page could not be built");
      throw error;
    });
  }

  private beforeStopping<Answer>(answering: Promise<Answer>): Promise<Answer> {
    this.answering.add(answering);
    return answering.finally(() => this.answering.delete(answering));
  }

  /** Lets the work in hand finish, then closes the database. */
  stop(readerGraceMs?: number): Promise<void> {
    this.stopping.abort();
    this.stopped ??= (async () => {
      const { store, running } = this;
      const workers = this.workers.map((worker) => worker.stop());
      await Promise.allSettled([running?.forwarder.stop(readerGraceMs), ...workers, ...this.answering]);
      if (!store) return;
      try {
        if (running && !store.hasMoved()) await this.mainThread.keepLastKnown(describeDatabase(store));
      } finally {
        store.close();
      }
    })().catch((error) => this.log.error({ err: error }, "the database was not closed cleanly"));
    return this.stopped;
  }

  isTelling(): boolean {
    return this.running?.forwarder.isTelling ?? false;
  }

  /** SQLite goes on writing to a file that has been removed or replaced, so all that is written would be lost. */
  checkFiles(): void {
    if (this.stopping.signal.aborted || !this.store?.hasMoved()) return;
    const what = "or its write-ahead log was removed, moved or replaced while in use";
    void this.stop();
    void this.mainThread.giveUp(`the database ${what}`);
    void this.mainThread.keepIncident(problem("database_replaced", what));
  }

  /** Gives the main thread recent figures to show if this thread is lost. */
  publishStatus(): void {
    if (!this.running || this.stopping.signal.aborted) return;
    this.running.reporter.status().then(this.mainThread.keepStatus, () => {});
  }

  private notingDamage<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      this.damage?.meet(error);
      throw error;
    }
  }

  private up(): Running {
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
