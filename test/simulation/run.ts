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
import { STORE_IDS } from "./draw.ts";
import { Business, STATE } from "./happenings.ts";

const FILES = ["", "-wal", ".inbox", ".inbox-wal"];
/** After the slowest sweep has run, this leaves time for a night outside a reader's hours. */
const LAST_WAIT_MS = 18 * HOUR;

function destinationOf({ name, type, terms }) {
  const inHours = (hours) => hours && `${hours}h`;
  const address = type === "email" ? { to: [`${name}@example.com`] } : { url: `http://readers.invalid/${name}` };
  const timing = { remind_after: inHours(terms.remind_after), only_after: inHours(terms.only_after) };
  return { name, type, ...address, ...terms, ...timing };
}

const COLUMNS = ["email", "locations", "alerts", "hours", "timezone", "remind_after", "only_after"];

/** A sheet cannot be empty, so it always has someone whose shop does not exist. */
function sheetOf(people, { separator, hasRowPerShop }) {
  const rows = people.map(destinationOf).flatMap(({ name, locations = ["all"], ...terms }) =>
    (hasRowPerShop ? locations : [locations]).map((shops) => ({
      ...terms,
      email: `${name}@example.com`,
      locations: shops,
    })),
  );
  const cellsOf = (row) => COLUMNS.map((column) => `"${row[column] ?? ""}"`);
  const lines = [COLUMNS, ...[...rows, { email: "nobody@example.com", locations: "X-0" }].map(cellsOf)];
  return lines.map((cells) => cells.join(separator)).join("\r\n");
}

/** It names each shop that it can see a row of, in tables that are limited in different ways. */
const TALLY = `
  SELECT 'Ran at ' || strftime('%Y-%m-%dT%H:%M:%fZ', 'now') AS ran, group_concat(name, '; ') AS shops
  FROM main.locations WHERE id IN (
    SELECT id FROM locations UNION SELECT location_id FROM reviews UNION SELECT location_id FROM changes
    UNION SELECT location_id FROM post_locations UNION SELECT location_id FROM open_alerts)`;

function reportOf({ name, hours, timezone, to }, readers) {
  const names = readers
    .filter((reader) => to.includes(reader.name))
    .map(({ name, type }) => (type === "person" ? `${name}@example.com` : name));
  return names.length > 0 ? { name, schedule: `0 ${hours} * * *`, timezone, to: names, query: TALLY } : [];
}

class Run {
  /** All that the judge is given. Times are true ones, whatever the service's clock says. */
  seen = {
    /** By state, the times at which an answer that held it reached the service. */
    shown: new Map(),
    /** Each attempt to send: `at`, `reader`, `text`, a mail's `otherParts`, and the `status` of its answer. */
    attempts: [],
    /** By name: the `type`, and the `terms` that it has had, each `from` a time. */
    readers: new Map(),
    /** Each `from` and `to` a time, and `of` "service", "provider" or a reader's name. */
    outages: [],
    kills: [],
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

  constructor(plan, folder) {
    this.plan = plan;
    this.folder = folder;
    this.database = join(folder, "listingsd.db");
    const world = new FakeWorld(plan.startsAt, (url, init) => this.route(url, init));
    world.mailer = async () => ({ sendMail: async (mail) => this.takeMail(mail) });
    this.world = world;
    const clock = { ...world.clock, now: () => this.now };
    const { seed, quirks } = plan;
    this.provider = new QuirkySimulator({ ...world, clock }, { seed, quirks, limits: PLANS.launch });
    this.provider.webhooks.mischief = plan.mischief;
    this.business = new Business(this.provider.account, clock, STORE_IDS, (line) => this.note(line));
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
    if (url === this.provider.webhooks.url)
      return sendRequest(url, { ...init, headers: { ...init.headers, connection: "close" } });
    if (hostname === "provider.invalid") return this.answerRead(new Request(url, init));
    if (hostname !== "readers.invalid") throw new Error(`nothing in the simulation is at ${url}`);
    const { text = init.body } = JSON.parse(init.body);
    return new Response(null, { status: this.receive(pathname.slice(1), text) });
  }

  async answerRead(request) {
    const outage = this.outageOf("provider", new URL(request.url).pathname);
    if (outage) return new Response(null, { status: outage.status, headers: { "retry-after": "60" } });
    const answer = await this.provider.rest.fetch(request);
    const text = await answer.text();
    if (this.plan.answerMs > 0 && !this.remains) await this.world.delay(request, this.plan.answerMs);
    if (this.killDuring === "read") this.die();
    const { shown } = this.seen;
    if (!this.remains && !request.signal.aborted)
      for (const state of new Set(text.match(STATE))) shown.set(state, [...(shown.get(state) ?? []), this.now]);
    return new Response(text, answer);
  }

  takeMail({ envelope, text, html, attachments }) {
    const otherParts = [html, ...attachments.map(({ content }) => content)].join("\n");
    const status = this.receive(envelope.to[0].split("@")[0], text, otherParts);
    if (status === 200) return {};
    const responseCode = { 400: 554, 500: 451, 503: 421 }[status];
    throw Object.assign(new Error("refused"), { responseCode, response: String(responseCode), command: "DATA" });
  }

  receive(reader, text, otherParts = "") {
    // What a dead process would never have sent does not count.
    if (this.remains) return 503;
    const status = this.outageOf(reader)?.status ?? 200;
    this.seen.attempts.push({ at: this.now, reader, text, otherParts, status });
    if (status === 200 && this.killDuring === "send") this.die();
    return status;
  }

  // The service

  settings() {
    const { plan, provider } = this;
    const readers = [...this.seen.readers.values()]
      .map((reader) => ({ ...reader, terms: reader.terms.at(-1).terms }))
      .filter(({ terms }) => !terms.isTakenOff);
    const people = readers.filter(({ type }) => type === "person");
    writeFileSync(join(this.folder, "people.csv"), sheetOf(people, plan.sheet));
    const given = {
      database: this.database,
      receiver: { listen: "127.0.0.1:0", secret: provider.secret },
      admin: { listen: "127.0.0.1:0", token: "simulated-admin-token" },
      provider: { url: "http://provider.invalid", key: provider.key },
      sweeps: plan.sweeps.settings,
      mail: { url: "smtp://mail.invalid", from: "alerts@example.com" },
      people: { file: "people.csv" },
      destination: readers.filter((reader) => !people.includes(reader)).map(destinationOf),
      report: [{ name: "open", to: ["people"] }, ...plan.reports.flatMap((report) => reportOf(report, readers))],
    };
    return withSheet({ given: JSON.parse(JSON.stringify(given)), folder: this.folder });
  }

  setReader({ name, type, terms }) {
    const earlier = this.seen.readers.get(name)?.terms ?? [];
    this.seen.readers.set(name, { name, type, terms: [...earlier, { from: this.now, terms }] });
    this.note(`${name} (${type}) takes ${JSON.stringify(terms)}`);
  }

  async start() {
    const { world } = this;
    const write = (line) => {
      const { level, msg, err, reason } = JSON.parse(line);
      if (level === "error" && !this.remains)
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

  /** Stops the service, does `work` on its files, lets things happen while it is down, and starts it. */
  async interrupt({ downMs, meanwhile }, work = () => {}) {
    this.seen.outages.push({ of: "service", from: this.now, to: this.now + downMs });
    await this.stop();
    work();
    const pauseMs = Math.floor(downMs / (meanwhile.length + 1));
    for (const name of meanwhile) {
      await this.world.run(pauseMs);
      this.business.happen(name);
    }
    await this.world.run(downMs - pauseMs * meanwhile.length);
    this.note("the service starts", true);
    await this.start();
  }

  async play() {
    const { plan, world, business, seen } = this;
    business.populate(plan.account);
    for (const reader of plan.readers) this.setReader(reader);
    await this.start();
    for (const step of plan.steps) {
      await world.run(step.afterMs);
      if (step.happening) business.happen(step.happening);
      else await FAULTS[step.fault](this, step);
    }
    const calmFrom = Math.max(this.now, business.busyUntil, ...seen.outages.map(({ to }) => to));
    // The extra hour is for late webhooks, lagging lists and second looks.
    const allReadBy = calmFrom + plan.sweeps.slowestMs + HOUR;
    await world.run(allReadBy + LAST_WAIT_MS - this.now);
    await this.stop();
    const copy = useAndClose(openReadOnly(this.database), mirrored);
    const { troubles, shops, subjects } = business;
    const times = { startedAt: plan.startsAt, allReadBy, endedAt: this.now };
    const wrongInMirror = differences(this.provider.account, copy);
    return { ...seen, ...times, troubles, shops, subjects, reports: plan.reports, wrongInMirror };
  }
}

const inWords = (ms) =>
  ms >= DAY ? `${ms / DAY} days` : Math.abs(ms) >= MINUTE ? `${ms / MINUTE} min` : `${ms / SECOND} s`;

function beginOutage(run, of, { forMs, status, only }) {
  run.seen.outages.push({ of, from: run.now, to: run.now + forMs, status, only });
  run.note(`${of} answers ${status}${only ? ` at ${only}` : ""} for ${inWords(forMs)}`, true);
}

const FAULTS = {
  providerOutage: (run, step) => beginOutage(run, "provider", step),
  readerOutage: (run, step) => beginOutage(run, step.reader, step),

  stop(run, step) {
    run.note("the service is stopped", true);
    return run.interrupt(step);
  },

  async kill(run, step) {
    if (step.during !== "rest") {
      run.killDuring = step.during;
      run.business.happen("badReview");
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

  async reload(run, { reader }) {
    run.note("the settings are reloaded", true);
    // A reload abandons the reads in flight, so it is an outage of no length.
    run.seen.outages.push({ of: "service", from: run.now, to: run.now });
    run.setReader(reader);
    await run.service.reload();
  },

  /** A later reload may put them back. */
  async takeOffSheet(run, step) {
    if (run.seen.readers.get(step.name).type !== "person") return;
    const reader = { name: step.name, type: "person", terms: { isTakenOff: true, alerts: [], locations: [] } };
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
