// Plays a seed's plan against the real service, and records what could be seen from outside it.

import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withSheet } from "../../src/config/settings-file.ts";
import { openReadOnly } from "../../src/db/open.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/lib/clock.ts";
import { useAndClose } from "../../src/lib/files.ts";
import { sendRequest } from "../../src/lib/network.ts";
import { backUp } from "../../src/maintenance/backups.ts";
import { restore } from "../../src/maintenance/restore.ts";
import { salvage } from "../../src/maintenance/salvage.ts";
import { PLANS } from "../../src/provider/client.ts";
import { differences, mirrored } from "../../src/sandbox/audit.ts";
import { Receiver } from "../../src/service/receiver.ts";
import { damage } from "../support/damage.ts";
import { FakeWorld, fastestFolder, sameThread, useClockInSql } from "../support/fake-world.ts";
import { QuirkySimulator } from "../support/simulator.ts";
import { Business } from "./business.ts";
import { ADMIN_TOKEN, dismiss, reopen } from "./dismissals.ts";
import { SMTP_COMMANDS } from "./draw.ts";
import { happen } from "./happenings.ts";
import { changeRules } from "./reviews.ts";
import { secondNameOf, settingsOf, sheetOf } from "./settings.ts";
import { stateOfEvent, statesIn } from "./states.ts";
import { isMailed } from "./terms.ts";

const FILES = ["", "-wal", ".inbox", ".inbox-wal"];
/** After the slowest sweep has run, this leaves time for a night outside a reader's hours. */
const LAST_WAIT_MS = 18 * HOUR;
/** A week of retries and sweeps would cost more than the rest of a seed. So for most of one, long timers fire this late. */
const DOZE_MS = 6 * HOUR;

function smtpError({ command, response }, recipient = undefined) {
  const code = { CONN: "EPROTOCOL", "AUTH PLAIN": "EAUTH", DATA: "EMESSAGE" }[command] ?? "EENVELOPE";
  const responseCode = Number.parseInt(response, 10);
  return Object.assign(new Error(`Refused: ${response}`), { code, command, response, responseCode, recipient });
}

class Run {
  /** All that the judge is given. Times are true ones, whatever the service's clock says. */
  seen = {
    /** By state, the times at which an answer or a webhook that held it reached the service. */
    shown: new Map(),
    /** Each attempt to send: `at`, `reader`, `text`, a mail's `otherParts`, and the `status` of its answer, and `lastReadAt`. */
    attempts: [],
    /** By name: the `type`, and the `terms` that it has had, each `from` a time. A second address `sharesWith` a first. */
    readers: new Map(),
    /** Each `from` and `to` a time, and `of` "service", "provider", "mail" or a reader's name. A mail server's has a `refusal`. */
    outages: [],
    kills: [],
    /** Each of the alert of a `kind`, `subject` and `shop`, `at` a time and until it was `reopenedAt`. */
    dismissals: [],
    /** Each `at` a time: a restore to `backupAt`, or a salvage that lost rows of `table`. */
    recoveries: [],
    /** From each `at`, the service's clock is `offMs` ahead. */
    clockSteps: [],
    errors: [],
    story: [],
  };

  /** The kill that waits for a "send" or a "read", and what it left on disk once it has come. */
  killDuring = null;
  remains = null;
  isDozing = false;
  /** When the provider last answered a read. */
  lastReadAt = Infinity;

  constructor(plan, folder) {
    this.plan = plan;
    this.folder = folder;
    this.database = join(folder, "listingsd.db");
    const world = new FakeWorld(plan.startsAt, (url, init) => this.route(url, init));
    world.mailer = async () => ({ sendMail: async (mail) => this.takeMail(mail) });
    this.world = world;
    const clock = { ...world.clock, now: () => this.now };
    world.clock.after = (delayMs, callback) =>
      clock.after(this.isDozing && delayMs >= 30 * SECOND ? Math.max(delayMs, DOZE_MS) : delayMs, callback);
    const { seed, quirks } = plan;
    this.provider = new QuirkySimulator({ ...world, clock }, { seed, quirks, limits: PLANS.launch });
    this.provider.webhooks.mischief = plan.mischief;
    this.business = new Business(this.provider.account, clock, (line) => this.note(line));
  }

  get now() {
    return this.plan.startsAt + this.world.clock.monotonic();
  }

  note(line, isFault = false) {
    this.seen.story.push({ at: this.now, line, isFault });
  }

  // The outside world

  outageOf(name, path = "") {
    return this.seen.outages.find(({ of, to, only = "" }) => of === name && this.now < to && path.startsWith(only));
  }

  /** Only the webhooks use a socket, which is the receiver's own. */
  async route(url, init) {
    const { hostname, pathname } = new URL(url);
    if (url === this.provider.webhooks.url) return this.postWebhook(url, init);
    if (hostname === "provider.invalid") return this.answerRead(new Request(url, init));
    if (hostname !== "readers.invalid") throw new Error(`nothing in the simulation is at ${url}`);
    const { text = init.body } = JSON.parse(init.body);
    const reader = pathname.slice(1);
    const status = this.outageOf(reader)?.status ?? 200;
    return new Response(null, { status: this.receive([[reader, status]], text) ? status : 503 });
  }

  show(states) {
    const { shown } = this.seen;
    if (!this.remains) for (const state of new Set(states)) shown.set(state, [...(shown.get(state) ?? []), this.now]);
  }

  async postWebhook(url, init) {
    const answer = await sendRequest(url, { ...init, headers: { ...init.headers, connection: "close" } });
    if (answer.status === 200) this.show([stateOfEvent(JSON.parse(init.body))]);
    return answer;
  }

  async answerRead(request) {
    const outage = this.outageOf("provider", new URL(request.url).pathname);
    if (outage?.status === 401) request.headers.set("authorization", "API revoked");
    else if (outage) return new Response(null, { status: outage.status, headers: { "retry-after": "60" } });
    const answer = await this.provider.rest.fetch(request);
    const text = await answer.text();
    if (this.plan.answerMs > 0 && !this.remains) await this.world.delay(request, this.plan.answerMs);
    if (this.killDuring === "read") this.die();
    if (answer.ok) this.lastReadAt = this.now;
    if (!request.signal.aborted) this.show(statesIn(JSON.parse(text)));
    return new Response(text, answer);
  }

  /** Answers as nodemailer does. A refusal at an earlier step hides any at a later one. */
  takeMail({ envelope, text, html, attachments }) {
    const otherParts = [html, ...attachments.map(({ content }) => content)].join("\n");
    const nameOf = (address) => address.split("@")[0];
    const refusalOf = (address) => {
      const refusals = ["mail", nameOf(address)].flatMap((name) => this.outageOf(name)?.refusal ?? []);
      return refusals.sort((a, b) => SMTP_COMMANDS.indexOf(a.command) - SMTP_COMMANDS.indexOf(b.command))[0];
    };
    const errors = envelope.to.filter(refusalOf).map((recipient) => smtpError(refusalOf(recipient), recipient));
    const rejectedErrors = errors.filter(({ command }) => command === "RCPT TO");
    const rejected = rejectedErrors.map(({ recipient }) => recipient);
    const accepted = envelope.to.filter((address) => !rejected.includes(address));
    const ofAll = errors.find(({ command }) => command !== "RCPT TO");
    const statusOf = (address) => (ofAll || rejected.includes(address) ? 503 : 200);
    const answers = envelope.to.map((address) => [nameOf(address), statusOf(address)]);
    if (!this.receive(answers, text, otherParts)) throw smtpError({ command: "CONN", response: "421 closing" });
    if (ofAll) throw Object.assign(ofAll, { recipient: undefined });
    if (accepted.length === 0) throw Object.assign(smtpError(errors[0]), { rejected, rejectedErrors });
    return { accepted, rejected, rejectedErrors };
  }

  /** Notes the status that each reader answers with. False if the process is dead, and would never have sent it. */
  receive(answers, text, otherParts = "") {
    if (this.remains) return false;
    const { now: at, lastReadAt } = this;
    for (const [reader, status] of answers)
      this.seen.attempts.push({ at, reader, text, otherParts, status, lastReadAt });
    if (answers.some(([, status]) => status === 200) && this.killDuring === "send") this.die();
    return true;
  }

  // The service

  settings() {
    const { plan, provider } = this;
    const readers = [...this.seen.readers.values()]
      .map((reader) => ({ ...reader, terms: reader.terms.at(-1).terms }))
      .filter(({ terms, sharesWith }) => terms.rows.length > 0 && !sharesWith);
    writeFileSync(join(this.folder, "people.csv"), sheetOf(readers, plan.sheet));
    const given = {
      database: this.database,
      receiver: { listen: "127.0.0.1:0", secret: provider.secret },
      admin: { listen: "127.0.0.1:0", token: ADMIN_TOKEN },
      provider: { url: "http://provider.invalid", key: provider.key },
      alerts: plan.rules && this.business.rules,
      sweeps: plan.sweeps.settings,
      mail: { url: "smtp://mail.invalid", from: "alerts@example.com" },
      people: { file: "people.csv" },
      ...settingsOf(readers, plan),
    };
    return withSheet({ given: JSON.parse(JSON.stringify(given)), folder: this.folder });
  }

  setReader({ name, type, hasTwoAddresses, terms }) {
    const { readers } = this.seen;
    const reader = {
      name,
      type,
      hasTwoAddresses,
      terms: [...(readers.get(name)?.terms ?? []), { from: this.now, terms }],
    };
    readers.set(name, reader);
    if (hasTwoAddresses) readers.set(secondNameOf(name), { ...reader, name: secondNameOf(name), sharesWith: name });
    this.note(`${name} (${type}) takes ${JSON.stringify(terms)}`);
  }

  setRules(rules) {
    this.note(`the rules are ${JSON.stringify(rules)}`, true);
    changeRules(this.business, rules);
  }

  reload() {
    // A reload abandons the reads in flight, so it is an outage of no length.
    this.seen.outages.push({ of: "service", from: this.now, to: this.now });
    return this.service.reload();
  }

  async start() {
    const { world } = this;
    const write = (line) => {
      const { level, msg, err, reason } = JSON.parse(line);
      const isOfRefusedKey =
        msg.includes("refuses the API key") && this.seen.outages.some(({ status }) => status === 401);
      if (level === "error" && !this.remains && !isOfRefusedKey)
        this.seen.errors.push({ at: this.now, text: `${msg} ${err?.message ?? reason ?? ""}` });
    };
    const readSettings = () => this.settings();
    this.service = new Receiver({ readSettings, launch: sameThread({ world }), clock: world.clock, output: { write } });
    await this.service.start();
    this.provider.webhooks.url = this.service.urls.receiver;
  }

  async stop() {
    this.provider.webhooks.url = null;
    await this.service?.stop();
  }

  /** Keeps the files as they are at this instant. All that the service does from now on is undone. */
  die() {
    const paths = FILES.map((suffix) => this.database + suffix).filter((path) => existsSync(path));
    this.remains = paths.map((path) => [path, readFileSync(path)]);
    this.killDuring = null;
    this.seen.kills.push(this.now);
  }

  /** Lets this time pass, with the happenings spread over it. */
  async pass(forMs, meanwhile) {
    const pauseMs = Math.floor(forMs / (meanwhile.length + 1));
    for (const name of meanwhile) {
      await this.world.run(pauseMs);
      happen(this.business, name);
    }
    await this.world.run(forMs - pauseMs * meanwhile.length);
  }

  /** Stops the service, does `work` on its files, lets things happen while it is down, and starts it. */
  async interrupt({ downMs, meanwhile }, work = () => {}) {
    this.seen.outages.push({ of: "service", from: this.now, to: this.now + downMs });
    await this.stop();
    work();
    await this.pass(downMs, meanwhile);
    this.note("the service starts", true);
    await this.start();
  }

  async play() {
    const { plan, world, business, seen } = this;
    if (plan.rules) this.setRules(plan.rules);
    business.account.quietly(() => {
      business.populate(plan.account);
      for (const name of plan.past) happen(business, name);
    });
    // By then the provider's lists have caught up with the past.
    await world.run(MINUTE);
    const startedAt = this.now;
    for (const reader of plan.readers) this.setReader(reader);
    await this.start();
    for (const step of plan.steps) {
      await world.run(step.afterMs);
      if (step.happening) happen(business, step.happening);
      else await FAULTS[step.fault](this, step);
    }
    // What was planned can plan more.
    while (business.busyUntil > this.now) await world.run(business.busyUntil - this.now);
    const calmFrom = Math.max(this.now, ...seen.outages.map(({ to }) => to));
    // The extra hour is for late webhooks, lagging lists and second looks.
    const allReadBy = calmFrom + plan.sweeps.slowestMs + HOUR;
    await world.run(allReadBy + LAST_WAIT_MS - this.now);
    await this.stop();
    const ending = useAndClose(openReadOnly(this.database), (db) => ({
      wrongInMirror: differences(this.provider.account, mirrored(db)),
      openAlerts: db.prepare("SELECT kind, resource_id, location_id, what, url FROM open_alerts").all(),
    }));
    const { troubles, shops, subjects } = business;
    const { quickestMs: quickestSweepMs, slowestMs: slowestSweepMs } = plan.sweeps;
    const times = { startedAt, allReadBy, endedAt: this.now, quickestSweepMs, slowestSweepMs };
    return { ...seen, ...times, ...ending, troubles, shops, subjects, plan, reports: plan.reports };
  }
}

const inWords = (ms) =>
  ms >= DAY ? `${ms / DAY} days` : Math.abs(ms) >= MINUTE ? `${ms / MINUTE} min` : `${ms / SECOND} s`;

function beginOutage(run, of, { forMs, status, only, refusal, isOfOneAddress }) {
  const isMail = of === "mail" || isMailed(run.seen.readers.get(of));
  const how = isMail ? { refusal } : { status, only };
  const names = isMail && isOfOneAddress && refusal.command === "RCPT TO" ? [of] : [of, secondNameOf(of)];
  for (const each of names) run.seen.outages.push({ of: each, from: run.now, to: run.now + forMs, ...how });
  const answer = isMail ? `"${refusal.response}" to ${refusal.command}` : `${status}${only ? ` at ${only}` : ""}`;
  run.note(`${names[0]} answers ${answer} for ${inWords(forMs)}`, true);
}

const FAULTS = {
  providerOutage: (run, step) => beginOutage(run, "provider", step),
  mailOutage: (run, step) => beginOutage(run, "mail", step),
  readerOutage: (run, step) => beginOutage(run, step.reader, step),

  async longOutage(run, step) {
    beginOutage(run, step.of, step);
    run.seen.outages.push({ of: "service", from: run.now, to: run.now + step.forMs });
    run.isDozing = true;
    await run.pass(step.forMs - DOZE_MS, step.meanwhile);
    run.isDozing = false;
    await run.world.run(DOZE_MS);
  },

  stop(run, step) {
    run.note("the service is stopped", true);
    return run.interrupt(step);
  },

  async kill(run, step) {
    if (step.during !== "rest") {
      run.killDuring = step.during;
      happen(run.business, "badReview");
      await run.world.run(30 * MINUTE, () => run.remains !== null);
    }
    run.note(`the service is killed${run.remains ? ` during a ${step.during}` : ""}`, true);
    if (!run.remains) run.die();
    await run.interrupt(step, () => {
      for (const suffix of [...FILES, "-shm"]) rmSync(run.database + suffix, { force: true });
      for (const [path, bytes] of run.remains) writeFileSync(path, bytes);
      run.remains = null;
    });
  },

  reload(run, { reader }) {
    run.note("the settings are reloaded", true);
    run.setReader(reader);
    return run.reload();
  },

  changeRules(run, { rules }) {
    run.setRules(rules);
    return run.reload();
  },

  dismiss,
  reopen,

  /** A later reload may put them back. */
  async takeOffSheet(run, step) {
    const reader = { ...run.seen.readers.get(step.name), terms: { rows: [] } };
    if (reader.type !== "person") return;
    if (step.downMs === 0) return FAULTS.reload(run, { reader });
    run.note("the service is stopped, and the sheet edited", true);
    await run.interrupt(step, () => run.setReader(reader));
  },

  backup(run) {
    run.note("a backup is made", true);
    backUp(run.database, join(run.folder, "backup.db"));
    run.backupAt = run.now;
  },

  restore(run, step) {
    run.note("the last backup is restored", true);
    run.seen.recoveries.push({ at: run.now, backupAt: run.backupAt });
    return run.interrupt(step, () => restore(join(run.folder, "backup.db"), run.database, run.world.clock));
  },

  salvage(run, step) {
    run.note(`a page of ${step.table} is damaged, and the database salvaged`, true);
    run.seen.recoveries.push({ at: run.now, table: step.table });
    return run.interrupt(step, () => {
      damage(run.database, step.table, step.page);
      salvage(run.database, run.world.clock);
    });
  },

  clockStep(run, { offMs }) {
    run.note(`the service's clock is set ${inWords(offMs)} ahead of the true time`, true);
    run.world.step(run.now + offMs - run.world.clock.now());
    run.seen.clockSteps.push({ at: run.now, offMs });
  },
};

/** With `keepAs`, the database that the run ends with is copied there. */
export async function run(plan, keepAs = undefined) {
  const folder = mkdtempSync(join(fastestFolder(), "listingsd-simulation-"));
  const running = new Run(plan, folder);
  const useRealTimeInSql = useClockInSql(running.world.clock);
  try {
    const seen = await running.play();
    if (keepAs) copyFileSync(running.database, keepAs);
    return seen;
  } finally {
    await running.stop();
    useRealTimeInSql();
    rmSync(folder, { recursive: true, force: true });
  }
}
