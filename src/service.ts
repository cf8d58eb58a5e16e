import { setMaxListeners } from "node:events";
import type { Server as HttpsServer } from "node:https";
import { createAdmin } from "./admin/app.ts";
import { heartbeat } from "./admin/heartbeat.ts";
import type { Parts } from "./admin/parts.ts";
import type { Config } from "./config.ts";
import { startForwarder } from "./delivery/forwarder.ts";
import { Pacer } from "./pacer.ts";
import { ensureToken } from "./receiver/admin-token.ts";
import { type Certificate, loadCertificate } from "./receiver/certificate.ts";
import { Inbox } from "./receiver/inbox.ts";
import { createReceiver } from "./receiver/receiver.ts";
import { Rejections, SECRET_MISSING } from "./receiver/rejections.ts";
import { Strangers } from "./receiver/strangers.ts";
import { Verification } from "./receiver/verification.ts";
import { EventLog } from "./store/event-log.ts";
import { refuseForeign } from "./store/identity.ts";
import { openStore } from "./store/open.ts";
import { prune } from "./store/retention.ts";
import { Spill } from "./store/spill.ts";
import type { Store } from "./store/store.ts";
import { iso } from "./support/clock.ts";
import { messageOf } from "./support/errors.ts";
import { type Listener, listen } from "./support/listener.ts";
import type { Logger } from "./support/log.ts";
import type { World } from "./support/outbound.ts";
import { type Spawn, Worker } from "./support/worker.ts";
import { DISPATCH_GATHER_MS, Dispatcher } from "./sync/dispatch.ts";
import { KEY_MISSING, Sync } from "./sync/sync.ts";

export interface ServiceOptions {
  world: World;
  log: Logger;
  /** The receiver's socket, when systemd holds it. */
  socket?: { fd: number } | undefined;
  /** The `--name` that it was installed with. */
  installedAs?: string | undefined;
  migrationsFolder?: string;
}

/** Wires the parts together, and starts and stops them in order. */
export class Service {
  /** Where webhooks go, and where the admin API is. Set by `start`. */
  urls = { receiver: "", admin: "" };

  private readonly stopping = new AbortController();
  private readonly pacer: Pacer;
  private readonly workers: Worker[] = [];
  /** What must finish before the files can be closed, and then the closing of the files. */
  private readonly stoppers: (() => Promise<void>)[] = [];
  private readonly closers: (() => void)[] = [];
  private starting: Promise<void> | undefined;
  private stopped: Promise<void> | undefined;

  private receiver: Listener | undefined;
  private certificate: Certificate | null = null;
  private sync: Sync | null = null;

  constructor(
    private readonly config: Config,
    private readonly options: ServiceOptions,
  ) {
    this.pacer = new Pacer(options.world.clock);
    // Each long poll listens for the stop.
    setMaxListeners(0, this.stopping.signal);
  }

  /** If it fails, it leaves nothing running. */
  async start(): Promise<void> {
    this.starting = this.startParts();
    try {
      await this.starting;
    } catch (error) {
      const wasAskedToStop = this.stopping.signal.aborted;
      await this.stop();
      if (!wasAskedToStop) throw error;
    }
  }

  /** Answers the requests in flight, then closes the database. */
  stop(): Promise<void> {
    this.stopping.abort();
    this.stopped ??= (async () => {
      await this.starting?.catch(() => {});
      await Promise.all([...this.stoppers.map((stop) => stop()), ...this.workers.map((worker) => worker.stop())]);
      for (const close of this.closers.toReversed()) close();
    })();
    return this.stopped;
  }

  /** A bad pair leaves the old one in use. */
  reloadCertificate(): void {
    const { log } = this.options;
    try {
      this.certificate = loadCertificate(this.config.receiver);
      if (!this.certificate) {
        log.info("there is no certificate to reload: other settings take effect at a restart");
        return;
      }
      (this.receiver?.server as HttpsServer | undefined)?.setSecureContext(this.certificate.pem);
      log.info({ expires: iso(this.certificate.expiresAt) }, "reloaded the certificate");
    } catch (error) {
      log.error(`${messageOf(error)}. The old one stays in use`);
    }
  }

  private readonly spawn: Spawn = (name, step) => {
    const worker = new Worker(name, step, this.options.world.clock, this.pacer, this.options.log);
    this.workers.push(worker);
    if (this.stopping.signal.aborted) void worker.stop();
    else worker.wake();
    return worker;
  };

  private async startParts(): Promise<void> {
    const { config, spawn } = this;
    const { world, log, migrationsFolder } = this.options;
    const stopping = this.stopping.signal;
    this.certificate = loadCertificate(config.receiver);
    refuseForeign(config.database, migrationsFolder);
    const spill = new Spill(config.database);
    this.closers.push(() => spill.close());

    // The receiver comes first and needs only the spill file, so no webhook waits for a lock or a backup.
    const inbox = new Inbox({ spill, log, spawn, onRecovered: () => this.sync?.catchUp() });
    const rejections = new Rejections(log);
    const verification = new Verification(config.receiver.secret, world.clock, log);
    await this.startReceiver(inbox, rejections, verification);

    const store = await openStore(config.database, { clock: world.clock, log, signal: stopping, migrationsFolder });
    this.closers.push(() => store.sqlite.close());
    const token = ensureToken(config);
    this.startWorkers(store);
    // A handshake follows a new URL or secret, and nothing was sent while that was unverified.
    verification.attach(store, spawn, () => this.sync?.catchUp());
    inbox.attach(new EventLog(store, config.receiver.duplicate_window, inbox.oldestSpilledAt));

    const { sync, workers, pacer } = this;
    const certificate = (): Certificate | null => this.certificate;
    const parts: Parts = {
      config,
      store,
      log,
      inbox,
      rejections,
      verification,
      heartbeat: config.heartbeat.url ? { accepted_at: null, error: null } : null,
      installedAs: this.options.installedAs,
      sync,
      workers,
      pacer,
      certificate,
      startedMs: store.now(),
      stopping,
    };
    const admin = await listen(createAdmin(parts, token).fetch, { on: config.admin.listen, setting: "admin.listen" });
    this.stoppers.push(admin.close);
    this.urls.admin = admin.url;
    if (config.heartbeat.url) spawn("heartbeat", heartbeat(config.heartbeat.url, world, parts));

    log.info({ ...this.urls, database: config.database }, "listening");
    if (!config.receiver.secret) log.warn(SECRET_MISSING);
    if (!config.provider.key) log.warn(KEY_MISSING);
  }

  private async startReceiver(inbox: Inbox, rejections: Rejections, verification: Verification): Promise<void> {
    const { path, secret, listen: address } = this.config.receiver;
    const { world, socket } = this.options;
    const strangers = new Strangers();
    const app = createReceiver({ path, secret, clock: world.clock, inbox, rejections, strangers, verification });
    this.receiver = await listen(app.fetch, {
      on: socket ?? address,
      setting: "receiver.listen",
      tls: this.certificate?.pem,
    });
    strangers.watch(this.receiver.server);
    this.stoppers.push(this.receiver.close);
    this.urls.receiver = this.receiver.url + path;
  }

  private startWorkers(store: Store): void {
    const { config, spawn, pacer } = this;
    const { world, log } = this.options;
    const { key } = config.provider;

    const forwarder = startForwarder(config.destination, { store, world, log, spawn, pacer, instance: config.name });
    this.stoppers.push(forwarder.stop);
    if (key)
      this.sync = new Sync({ store, world, log, spawn, provider: { ...config.provider, key }, sweeps: config.sweeps });
    const dispatcher = new Dispatcher(store, this.sync);
    const dispatch = spawn("dispatch", () => dispatcher.step());
    store.committed.on("events", () => dispatch.wake(DISPATCH_GATHER_MS));
    spawn("retention", () => prune(store, config.retention));
  }
}
