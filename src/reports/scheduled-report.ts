// Runs one report, on its schedule or when asked, and queues for each destination the rows of its own shops.

import { hash } from "node:crypto";
import * as z from "zod";
import { scrubbedCount } from "../db/forgotten.ts";
import { deliveryById } from "../db/logs.ts";
import { COUNT_LIMIT } from "../db/queries.ts";
import { appendReport, clearOwedAgain, forgetReportedSince, owedAgain, rememberReported } from "../db/report-log.ts";
import { Schedule } from "../db/schedule.ts";
import type { Behind } from "../db/schema.ts";
import type { WorkerTools } from "../db/store.ts";
import { type Destination, takesWholeTables } from "../delivery/destination.ts";
import { enqueue, withdraw } from "../delivery/sending/queue.ts";
import { longestWaiting } from "../delivery/sending/waiting.ts";
import { HOUR, iso, MINUTE } from "../lib/clock.ts";
import { NEVER, Ticks } from "../lib/cron.ts";
import { OperatorError } from "../lib/errors.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import type { WorkerStep } from "../lib/worker.ts";
import { splitForChat } from "../messages/reports.ts";
import { ASK_AGAIN_MS, type Freshness } from "../mirror/behind.ts";
import { problem } from "../problems/problems.ts";
import { BUILT_IN_REPORTS } from "./built-in.ts";
import type { QueryRequest, QueryResult, runQueryBatch } from "./query.ts";
import { checkReport, namingReport, queryOf, type Report, recipientsOf, runAt } from "./report.ts";

export interface ReportTools extends WorkerTools {
  destinations: Destination[];
  /** The destinations and people whose settings are at fault. */
  heldDestinations: FaultyEntry[];
  /** For a report that names none. */
  timezone: string;
  freshness: Freshness;
  ask(requests: QueryRequest[], signal: AbortSignal): Promise<ReturnType<typeof runQueryBatch>>;
}

export const reportStatusSchema = z.object({
  name: z.string(),
  ran_at: z.string().nullable(),
  rows: z.int().nullable().describe("How many its last run queued. Rows that several destinations share count once"),
  next_at: z.string().nullable(),
  error: z.string().nullable(),
});

/** After a longer stop, the older periods would only be in the way. */
const MOST_PERIODS_MADE_UP = 5;

/** What is stored of a report between runs. */
interface Saved {
  /** Those who have had the last tick, while someone else is still owed it. Otherwise null. */
  served: string[] | null;
  /** When that tick was. */
  tickMs?: number;
  /** When each destination was added, and the shops that it has. */
  readers: Record<string, { addedMs: number; locations?: string[] | undefined }>;
  last: { ran_at: string; rows: number } | null;
}

export class ScheduledReport {
  readonly recipients: Destination[];

  private readonly ticks: Ticks;
  private readonly schedule: Schedule;
  private error: string | null = null;
  private failures = 0;
  private hasFollowedReaders = false;
  private lastRun: Promise<unknown> = Promise.resolve();

  constructor(
    readonly report: Report,
    private readonly tools: ReportTools,
  ) {
    this.ticks = new Ticks(report.schedule, report.timezone ?? tools.timezone);
    this.schedule = new Schedule(tools.store, `report ${report.name}`, this.ticks);
    this.recipients = recipientsOf(report, tools.destinations);
    tools.problems.watch(() => (this.error ? [problem("report_failing", report.name, this.error)] : []));
  }

  status(): z.infer<typeof reportStatusSchema> {
    const { ran_at = null, rows = null } = this.saved().last ?? {};
    // A tick that waits for the reads, or for someone who is held, is still to come.
    const dueAt = this.saved().served ? this.tools.store.clock.now() : this.schedule.dueAt();
    return { name: this.report.name, ran_at, rows, next_at: dueAt === NEVER ? null : iso(dueAt), error: this.error };
  }

  /** A tick is owed to each destination until its rows are queued, so a failed query or a held destination loses none. */
  readonly step: WorkerStep = async (signal) => {
    const { store, log, freshness } = this.tools;
    const { schedule, report } = this;
    this.followReaders();
    this.oweDropped();
    schedule.startCounting();
    if (schedule.waitMs() === 0) store.write(() => this.takeTick());
    try {
      // A mistake in Monday's report should show on the day that it is made.
      checkReport(store.sqlite, report);
      if (this.saved().served && freshness.shouldWait()) return ASK_AGAIN_MS;
      await this.serveTick(signal);
    } catch (error) {
      if (signal.aborted || !(error instanceof OperatorError)) throw error;
      this.error = error.message;
      log.error(error.message);
      return Math.min(MINUTE * 2 ** this.failures++, HOUR);
    }
    this.error = null;
    this.failures = 0;
    return schedule.waitMs(MINUTE);
  };

  /** One run makes up for any number of ticks, except that each period of figures gets a report, in turn. */
  private takeTick(): void {
    const { schedule, report } = this;
    const now = this.tools.store.clock.now();
    const hasPeriods = report.isBuiltIn && BUILT_IN_REPORTS[report.name]?.period !== undefined;
    const { served } = this.saved();
    if (hasPeriods && served && this.recipients.some(({ name }) => !served.includes(name))) return;
    const missed = hasPeriods ? [schedule.dueAt()] : [now];
    for (let tick = this.ticks.after(missed[0] ?? now); tick <= now; tick = this.ticks.after(tick)) missed.push(tick);
    const tickMs = missed.at(-MOST_PERIODS_MADE_UP) ?? (missed[0] as number);
    schedule.markServed(tickMs);
    this.save({ served: [], tickMs });
  }

  /** Besides its schedule. Resolves to the number of rows queued. */
  sendNow(signal: AbortSignal): Promise<number> {
    this.followReaders();
    return this.inTurn(this.recipients, undefined, signal, () => {});
  }

  private saved(): Saved {
    return this.tools.store.recall<Saved>(`report ${this.report.name}`) ?? { served: null, readers: {}, last: null };
  }

  private save(changes: Partial<Saved>): void {
    this.tools.store.remember(`report ${this.report.name}`, { ...this.saved(), ...changes });
  }

  /** Those who are held, and would get the report. A fault with no name could be anyone's. */
  private heldNames(): (string | null)[] {
    const { to, toPeople } = this.report;
    const names = this.tools.heldDestinations.map(({ name }) => name);
    const missing = to.filter((name) => !this.recipients.some((each) => each.name === name));
    return [...missing, ...(toPeople ? names.filter((name) => name === null || name.includes("@")) : [])];
  }

  /** Notes who is new. A report that waits for someone whose shops have changed is taken back, and owed again. */
  private followReaders(): void {
    if (this.hasFollowedReaders) return;
    const { store } = this.tools;
    const { name } = this.report;
    store.write(() => {
      let { served, readers: before } = this.saved();
      const held = this.heldNames();
      const readers: Saved["readers"] = held.includes(null) ? { ...before } : {};
      for (const each of held) if (each !== null) readers[each] = before[each] ?? { addedMs: store.now() };
      for (const { name: destination, locations } of this.recipients) {
        const known = before[destination];
        readers[destination] = { addedMs: known?.addedMs ?? store.now(), locations };
        const isNarrower = known && locations && !known.locations?.every((shop) => locations.includes(shop));
        const waiting = isNarrower
          ? longestWaiting(store, destination, COUNT_LIMIT, "reports").filter(({ type }) => type === `report.${name}`)
          : [];
        if (!waiting[0]) continue;
        forgetReportedSince(store, name, destination, deliveryById(store).get(waiting[0])?.queued_ms ?? 0);
        for (const delivery of waiting) withdraw(store, delivery);
        served = (served ?? this.recipients.map((each) => each.name)).filter((each) => each !== destination);
      }
      this.save({ served, readers });
    });
    this.hasFollowedReaders = true;
  }

  /** An erasure drops the reports that are waiting, and leaves word of whose they were. */
  private oweDropped(): void {
    const { store } = this.tools;
    const owed = owedAgain(store, this.report.name);
    if (owed.length === 0) return;
    const served = this.saved().served ?? this.recipients.map(({ name }) => name);
    store.write(() => {
      this.save({ served: served.filter((name) => !owed.includes(name)) });
      clearOwedAgain(store, this.report.name);
    });
  }

  private async serveTick(signal: AbortSignal): Promise<void> {
    const { served, tickMs } = this.saved();
    if (!served) return;
    const owed = this.recipients.filter(({ name }) => !served.includes(name));
    await this.inTurn(owed, tickMs, signal, (names) =>
      this.save({ served: [...(this.saved().served ?? []), ...names] }),
    );
    if (this.heldNames().length === 0) this.tools.store.write(() => this.save({ served: null }));
  }

  /** Runs take turns, as two at once would both find the same rows to be new. */
  private inTurn(
    recipients: Destination[],
    tickMs: number | undefined,
    signal: AbortSignal,
    onServed: (names: string[]) => void,
  ): Promise<number> {
    const run = this.lastRun.then(() => this.run(recipients, tickMs, signal, onServed));
    this.lastRun = run.catch(() => {});
    return run;
  }

  /** `onServed` is called in the transaction that stores the last of those destinations' rows. */
  private async run(
    recipients: Destination[],
    tickMs: number | undefined,
    signal: AbortSignal,
    onServed: (names: string[]) => void,
  ): Promise<number> {
    const { store, log, ask } = this.tools;
    const { report } = this;
    const { readers } = this.saved();
    const behind = this.tools.freshness.behind();
    const when = { ...runAt(store.clock.now(), this.tools.timezone, behind !== null), ...(tickMs && { tickMs }) };
    // Those with the same shops share a query, unless each has its own `once_per` values.
    const groups = new Map<string, Destination[]>();
    for (const each of recipients) {
      const key = report.once_per ? each.name : JSON.stringify(each.locations ?? null);
      groups.set(key, [...(groups.get(key) ?? []), each]);
    }
    const left = [...groups.values()].map((members) => {
      const { name, locations } = members[0] as Destination;
      const request = queryOf(report, store.path, when, { name, locations, addedMs: readers[name]?.addedMs ?? 0 });
      return { members, request, rowsLeft: Number.POSITIVE_INFINITY };
    });

    // The same rows, for several groups, are counted once.
    const counted = new Map<string, number>();
    let queued = 0;
    let fault: string | undefined;
    while (left.length > 0) {
      const scrubbedBefore = scrubbedCount(store);
      const results = await ask(
        left.map(({ request }) => request),
        signal,
      ).catch((error) => {
        throw namingReport(report, error);
      });
      const answered = results.map((result, index) => ({ ...(left[index] as (typeof left)[number]), result }));
      // With `once_per`, each batch uses up its keys, so asking again gives the next. A key that differs on every run never is.
      const hasMore = ({ result, rowsLeft }: (typeof answered)[number]): boolean =>
        "rows" in result && result.rowsLeft > 0 && result.rowsLeft < rowsLeft;
      for (const result of results)
        if ("rows" in result) counted.set(hash("sha256", JSON.stringify(result.rows)), result.rows.length);
      const rows = [...counted.values()].reduce((sum, count) => sum + count, 0);
      const isStored = await store.writeWhenFree(() => {
        // The query may have read a review that has been forgotten since.
        if (scrubbedCount(store) !== scrubbedBefore) return false;
        for (const { members, result } of answered) if ("rows" in result) this.queue(members, result, behind);
        const done = answered.filter((each) => "rows" in each.result && !hasMore(each));
        onServed(done.flatMap(({ members }) => members.map(({ name }) => name)));
        if (done.length > 0) this.save({ last: { ran_at: store.stamp(), rows } });
        return true;
      }, signal);
      if (!isStored) continue;
      queued = rows;
      fault ??= results.find((result) => "fault" in result)?.fault;
      const again = answered
        .filter(hasMore)
        .map(({ result, ...group }) => ({ ...group, rowsLeft: (result as QueryResult).rowsLeft }));
      left.splice(0, results.length, ...again);
    }
    if (queued > 0) log.info({ rows: queued }, `queued the report "${report.name}"`);
    if (fault) throw namingReport(report, new OperatorError(fault));
    return queued;
  }

  private queue(all: Destination[], result: QueryResult, behind: Behind | null): void {
    const { columns, rows, keys, shops, digest = null } = result;
    // While the mirror is behind, the lack of a built-in report would pass for good news.
    const members = all.filter(({ role }) => rows.length > 0 || (behind && this.report.isBuiltIn && role === "reader"));
    if (members.length === 0) return;
    const { store } = this.tools;
    const { name, title, once_per } = this.report;
    // With `once_per` no row may be left out, so a chat gets as many messages as it takes.
    const parts = once_per === undefined || members.every(takesWholeTables) ? [rows] : splitForChat({ columns, rows });
    for (const [index, part] of parts.entries()) {
      const row_id = appendReport(store, {
        name,
        title: index === 0 ? title : `${title} (${index + 1})`,
        columns,
        rows: part,
        shops: shops ?? null,
        behind,
        digest,
      });
      const delivery = {
        stream: "reports",
        row_id,
        type: `report.${name}`,
        location_id: null,
        subject: `report ${name}`,
      } as const;
      for (const member of members) enqueue(store, { ...delivery, destination: member.name });
    }
    for (const member of members) rememberReported(store, name, member.name, keys);
  }
}
