import { existsSync } from "node:fs";
import type { Server as HttpsServer } from "node:https";
import type { DestinationStream } from "pino";
import { AdminPort, type Reloaded } from "../admin/port.ts";
import type { ReceiverReport, Status } from "../admin/status/schema.ts";
import { standInStatus } from "../admin/status/stand-in.ts";
import { linkKeyFor } from "../config/main-thread.ts";
import { RunningSettings } from "../config/running-settings.ts";
import type { Settings } from "../config/settings-file.ts";
import { inboxPathOf, refuseForeign } from "../db/files.ts";
import { Connections } from "../inbox/connections.ts";
import { Inbox } from "../inbox/inbox.ts";
import { InboxFile } from "../inbox/inbox-file.ts";
import { Mover } from "../inbox/mover.ts";
import { PageGate } from "../inbox/page-gate.ts";
import { publicPort } from "../inbox/public-port.ts";
import { InboxPurger } from "../inbox/purger.ts";
import { Rejections, SECRET_MISSING, Verification } from "../inbox/rejections.ts";
import { type Clock, iso, SECOND, seconds, within } from "../lib/clock.ts";
import { messageOf, OperatorError } from "../lib/errors.ts";
import { type Listener, listen } from "../lib/http-server.ts";
import { createLogger, type Logger } from "../lib/log.ts";
import type { Remote } from "../lib/threads.ts";
import { type Problem, RaisedProblems, warning } from "../problems/problems.ts";
import type { Launch, MainThread, StartOptions, Workers } from "./protocol.ts";
import { Supervisor, workersDown } from "./supervisor.ts";

interface ReceiverOptions {
  /** Reads the settings as they are now. */
  readSettings(): Settings;
  launch: Launch;
  clock: Clock;
  /** Where both threads' log lines go. */
  output: DestinationStream;
  /** The public socket, when systemd holds it. */
  socket?: { fd: number } | undefined;
  /** The `--name` that it was installed with. */
  installedAs?: string | undefined;
  isSandbox?: boolean | undefined;
}

/** How long an admin request waits for workers that are starting, and how long `status` waits for busy ones. */
const PATIENCE_MS = 4 * SECOND;
/** A long migration must not outlast the 90 s that systemd allows for a start. */
const START_PATIENCE_MS = 45 * SECOND;

/** The main thread. It keeps webhooks whatever becomes of the workers, and keeps the workers running. */
export class Receiver {
  readonly log: Logger;

  private readonly running: RunningSettings;
  private readonly file: InboxFile;
  private readonly purger: InboxPurger;
  private readonly inbox: Inbox;
  private readonly rejections: Rejections;
  private readonly verification: Verification;
  private readonly connections = new Connections();
  private readonly problems: RaisedProblems;
  private readonly supervisor: Supervisor;
  private readonly admin: AdminPort;
  private readonly startedMs: number;

  private listener: Listener | undefined;
  private linkKey: string | null = null;
  private mover: Mover | null = null;
  private lastStatus: Status | null = null;
  /** True at the start, because whatever was sent while we were down is lost. */
  private mayHaveMissedEvents = true;
  private stopped: Promise<boolean> | undefined;

  /** Throws on a fault in `database` or `[receiver]`, and on nothing else. */
  constructor(private readonly options: ReceiverOptions) {
    const { clock, launch } = options;
    const log = createLogger(clock, options.output);
    this.log = log;
    this.startedMs = clock.monotonic();
    this.problems = new RaisedProblems(clock);
    this.running = new RunningSettings(options.readSettings);

    const { database } = this.running.config;
    // An inbox file shows that the path is right. If the database is unusable, the workers will say so.
    if (!existsSync(inboxPathOf(database))) refuseForeign(database);
    this.file = new InboxFile(database, clock, (incident) => this.keepIncident(incident));
    const { file } = this;
    this.purger = new InboxPurger(file);
    const onRecovered = (): void => this.catchUp();
    this.inbox = new Inbox({ file, clock, log, onStored: (count) => this.mover?.offer(count), onRecovered });
    this.rejections = new Rejections(clock, log);
    this.verification = new Verification(file, clock, () => {
      log.info("answered a handshake");
      // A handshake follows a new URL or secret, and nothing was sent while that was unverified.
      this.catchUp();
    });

    this.admin = new AdminPort({
      running: this.running,
      connections: this.connections,
      problems: this.problems,
      clock,
      log,
      status: () => this.status(),
      reload: () => this.reload(),
      forward: (request) => this.withWorkers((workers) => workers.answer(request)),
    });
    this.supervisor = new Supervisor({
      launch,
      clock,
      log,
      mainThread: this.mainThread(),
      startOptions: () => this.startOptions(this.running.settings, this.linkKey),
      onUp: ({ workers }, marker) => {
        this.mover = new Mover(file, workers.take, marker, clock, log);
        if (this.mayHaveMissedEvents) this.catchUp(workers);
      },
      onDown: () => {
        void this.mover?.worker.stop();
        this.mover = null;
      },
      onEnding: (stuckIn) => {
        if (stuckIn !== file.notes.stuckIn) file.note({ stuckIn });
      },
    });

    this.problems.watch(() => [
      ...this.running.problems(clock.now()),
      ...this.inbox.problems(),
      ...this.supervisor.problems(),
      ...this.rejections.warnings(),
      ...file.notes.incidents,
    ]);
  }

  /** Where webhooks go, and where the admin API is. Each is empty until its port is open. */
  get urls(): { receiver: string; admin: string } {
    const { listener, running, admin } = this;
    return { receiver: listener ? listener.url + running.config.receiver.path : "", admin: admin.url };
  }

  /** The last that were accepted. */
  get settings(): Settings {
    return this.running.settings;
  }

  /** Resolves once webhooks are being kept. If it fails, it leaves nothing running. */
  async listen(): Promise<void> {
    const { running, inbox, rejections, connections, verification } = this;
    const { receiver } = running.config;
    try {
      this.linkKey = linkKeyFor(running.settings, running.config.database);
    } catch (error) {
      this.log.error(`people have no pages until a reload: ${messageOf(error)}`);
    }
    const pages = new PageGate({
      clock: this.options.clock,
      connections,
      build: async (request) => this.workersNow().buildPage(request),
    });
    const current = { config: () => running.config.receiver, linkKey: () => this.linkKey };
    const handler = publicPort({ ...current, pages, inbox, rejections, connections, verification });
    const listener = await listen(handler, {
      on: this.options.socket ?? receiver.listen,
      setting: "receiver.listen",
      tls: running.certificate?.pem,
      onWrongProtocol: () => rejections.add("wrong_protocol"),
    }).catch(async (error) => {
      await this.stop();
      throw error;
    });
    this.listener = listener;
    connections.watch(listener.server);
    if (running.certificate) running.secureServer = listener.server as HttpsServer;
    void this.supervisor.start();
    await this.admin.open();
  }

  /** Listens, and resolves once the workers are up too, have failed and will be tried again, or are slow to start. */
  async start(): Promise<void> {
    await this.listen();
    await within(this.options.clock, START_PATIENCE_MS, this.supervisor.settled);
    const { database, receiver } = this.running.config;
    this.log.info({ ...this.urls, database }, "listening");
    if (!receiver.secret) this.log.warn(SECRET_MISSING);
  }

  /** Answers the requests in flight, then closes the files. Resolves to false if the workers could not be ended. */
  stop(): Promise<boolean> {
    this.stopped ??= (async () => {
      // The workers may take a while over a mail, and the provider never sends a refused webhook again.
      const [hasEnded] = await Promise.all([this.supervisor.stop(), this.admin.close()]);
      await this.listener?.close();
      await Promise.all([this.inbox.prober.stop(), this.purger.stop()]);
      this.file.close();
      return hasEnded;
    })();
    return this.stopped;
  }

  /** Takes the settings as they are now. If they are wrong it throws, and the old ones stay. */
  async reload(): Promise<Reloaded> {
    const { running, log } = this;
    try {
      const proposal = running.propose();
      const linkKey = linkKeyFor(proposal.settings, running.config.database);
      await this.supervisor.replace(this.startOptions(proposal.settings, linkKey), () => {
        this.linkKey = linkKey;
        running.adopt(proposal, this.admin.address);
        this.file.note({ incidents: [] });
        this.rejections.clearWarnings();
      });
    } catch (error) {
      running.readCertificateAgain();
      const refusal = new OperatorError(`the old settings stay in use: ${messageOf(error)}`);
      log.error(refusal.message);
      throw refusal;
    }
    await this.admin.open();
    const { needRestart: needs_restart } = running;
    log.info({ needs_restart }, "reloaded the settings");
    const { fault, canEndThread } = this.supervisor;
    if (!canEndThread) {
      throw new OperatorError(
        "the settings were taken, but the old workers have not yet stopped, and new ones start only then: " +
          "if `listingsd status` goes on saying that they are down, run `systemctl restart listingsd`",
      );
    }
    if (fault) throw new OperatorError(`the settings were taken, but the workers cannot start: ${messageOf(fault)}`);
    return { needs_restart };
  }

  async status(): Promise<Status> {
    const { clock, installedAs } = this.options;
    try {
      const status = await this.withWorkers((workers) => within(clock, PATIENCE_MS, workers.status()));
      if (!status) throw new Error(`it is busy with ${this.supervisor.thread?.pulse.task || "one task"}`);
      this.lastStatus = status;
      return status;
    } catch (error) {
      const report = this.report();
      const cause = workersDown(error, report.backlog.size, this.supervisor.canEndThread, this.running.config.database);
      const situation = { ...this.running.settings, installedAs };
      return standInStatus({ last: this.lastStatus, report, cause, now: iso(clock.now()), situation });
    }
  }

  /** While the workers run, this is the status that they publish each minute. The first is waited for, however slow. */
  async recentStatus(): Promise<Status> {
    if (!this.supervisor.isUp) return this.status();
    return this.lastStatus ?? this.withWorkers((workers) => workers.status());
  }

  private async withWorkers<Result>(use: (workers: Remote<Workers>) => Promise<Result>): Promise<Result> {
    const { supervisor } = this;
    if (!supervisor.isUp) await within(this.options.clock, PATIENCE_MS, supervisor.settled);
    return use(this.workersNow());
  }

  private workersNow(): Remote<Workers> {
    const { supervisor } = this;
    if (supervisor.isUp && supervisor.thread) return supervisor.thread.workers;
    throw supervisor.fault ?? new Error(`it is still busy with ${supervisor.thread?.pulse.task || "starting"}`);
  }

  private mainThread(): MainThread {
    return {
      log: (line) => void this.options.output.write(line),
      report: () => this.report(),
      keepStatus: (status) => {
        this.lastStatus = status;
      },
      keepLastKnown: (lastKnown) => this.file.note({ memo: lastKnown }),
      keepIncident: (incident) => this.keepIncident(incident),
      eventsAfter: (id) => this.file.after(id),
      keepForgotten: (ids) => this.file.forget(ids),
      purgeInbox: () => this.purger.purge(),
      giveUp: (reason) => this.supervisor.renew(new OperatorError(reason)),
    };
  }

  private startOptions(settings: Settings, linkKey: string | null): StartOptions {
    const { database } = this.running.config;
    const { memo: lastKnown, stuckIn } = this.file.notes;
    const fault = this.supervisor.lastingFault;
    const outage = fault ? workersDown(fault, this.report().backlog.size, true, database) : null;
    const { installedAs, isSandbox } = this.options;
    const forgotten = [...this.file.forgotten];
    return { settings, database, linkKey, lastKnown, stuckIn, forgotten, installedAs, isSandbox, outage };
  }

  private report(): ReceiverReport {
    const { running, file, inbox, rejections, mover } = this;
    const { clock } = this.options;
    const { certificate } = running;
    const { secret } = running.config.receiver;
    const secretDoubtedAt = this.verification.doubtedSince(secret);
    const cursor = mover?.cursor ?? file.notes.movedThrough;
    const oldestAt = cursor < file.lastId ? file.after(cursor, 1)[0]?.receivedAt : undefined;

    return {
      uptime_seconds: seconds(clock.monotonic() - this.startedMs),
      receiver: {
        ...inbox.counts,
        rejections: rejections.counts,
        last_handshake_at: file.notes.handshakeAt,
        certificate_expires_at: certificate && iso(certificate.expiresAt),
      },
      backlog: { size: file.lastId - cursor, oldest_seconds: oldestAt ? seconds(clock.now() - oldestAt) : null },
      secretDoubtedAt,
      stalls: mover?.worker.stalls() ?? [],
      problems: [...this.problems.all(), ...(secretDoubtedAt ? [warning("wrong_secret")] : [])],
    };
  }

  private keepIncident(incident: Problem): void {
    // The inbox file reports its own damage from the middle of a repair, when it cannot be written to.
    queueMicrotask(() => this.file?.noteIncidents([incident]));
    this.log.error(incident.problem);
    // The inbox file may be found damaged before the rest has been built.
    this.admin?.restoreTokenFile();
    this.catchUp();
  }

  /** Has the sweeps look for what may have been missed: now, or as soon as the workers are up. */
  private catchUp(workers = this.supervisor?.isUp ? this.supervisor.thread?.workers : undefined): void {
    this.mayHaveMissedEvents = !workers;
    workers?.catchUp().catch(() => {
      this.mayHaveMissedEvents = true;
    });
  }
}
