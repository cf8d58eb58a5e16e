import { scrubbedCount } from "../db/forgotten.ts";
import { appendReport, rememberReported } from "../db/report-log.ts";
import { Schedule } from "../db/schedule.ts";
import type { WorkerTools } from "../db/store.ts";
import { type Destination, takesWholeTables } from "../delivery/destination.ts";
import { enqueue } from "../delivery/queue.ts";
import type { RunJob } from "../lib/child-process.ts";
import { HOUR, MINUTE, SECOND, within } from "../lib/clock.ts";
import { Ticks } from "../lib/cron.ts";
import { OperatorError } from "../lib/errors.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import { IDLE, type WorkerStep } from "../lib/worker.ts";
import { splitForChat } from "../messages/reports.ts";
import { problem } from "../problems/problems.ts";
import { PROCESS_LIMITS, type QueryRequest, type QueryResult, runQuery } from "./query.ts";
import { checkReport, namingReport, queryOf, type Report } from "./report.ts";

const HEAD_START_MS = 2 * SECOND;

export interface SchedulerOptions extends WorkerTools {
  destinations: Destination[];
  /** For a report that names none. */
  timezone: string;
  runJob: RunJob;
}

type Ask = (question: QueryRequest, signal: AbortSignal) => Promise<QueryResult>;

/** Keeps a worker running for each report. */
export class ReportScheduler {
  readonly reports: ScheduledReport[];
  private nextTurn: Promise<unknown> = Promise.resolve();

  constructor(
    reports: Report[],
    readonly held: FaultyEntry[],
    private readonly options: SchedulerOptions,
  ) {
    const { store, log, spawn, problems } = options;
    this.reports = reports.map((report) => new ScheduledReport(report, options, this.ask));
    for (const { report, step } of this.reports) spawn(`"${report.name}" report`, step);

    problems.watch(() => held.map(({ name, fault }) => problem("report_held", name, fault)));
    for (const { name, fault } of held) {
      log.error(`${fault}. It is held until that is mended`);
      if (name === null) continue;
      // One that is held from its first day is owed the ticks that pass meanwhile.
      spawn(`held "${name}" report`, () => {
        new Schedule(store, `report ${name}`, null).startCounting();
        return IDLE;
      });
    }
  }

  /**
   * Each query is a process, and a report for each shop would start them all in the same second. So one starts when the
   * one before it has ended or has had a short head start, which is all that an endless query can cost the others.
   */
  private readonly ask: Ask = (question, signal) => {
    const { store, runJob } = this.options;
    const turn = this.nextTurn;
    const answer = turn.then(() => runJob(runQuery, [question], { ...PROCESS_LIMITS, signal }));
    const ended = answer.catch(() => {});
    this.nextTurn = turn.then(() => within(store.clock, HEAD_START_MS, ended));
    return answer;
  };
}

/** Runs one report, on its schedule or when asked, and queues the result. */
class ScheduledReport {
  private readonly schedule: Schedule;
  private failures = 0;
  private lastRun: Promise<unknown> = Promise.resolve();

  constructor(
    readonly report: Report,
    private readonly options: SchedulerOptions,
    private readonly ask: Ask,
  ) {
    const ticks = new Ticks(report.schedule, report.timezone ?? options.timezone);
    this.schedule = new Schedule(options.store, `report ${report.name}`, ticks);
  }

  /** A report whose query fails stays due. */
  readonly step: WorkerStep = async (signal) => {
    const { store, log, problems } = this.options;
    const { schedule, report } = this;
    schedule.startCounting();
    try {
      // A mistake in Monday's report should show on the day that it is made.
      checkReport(store.sqlite, report);
      if (schedule.waitMs() === 0) {
        const startedAt = store.clock.now();
        await this.run(signal, () => schedule.markServed(startedAt));
      }
    } catch (error) {
      if (signal.aborted || !(error instanceof OperatorError)) throw error;
      problems.raise(problem("report_failing", report.name, error.message));
      log.error(error.message);
      return Math.min(MINUTE * 2 ** this.failures++, HOUR);
    }
    problems.clear("report_failing", report.name);
    this.failures = 0;
    return schedule.waitMs(MINUTE);
  };

  /**
   * Resolves to the number of rows queued. `onEnd` is called in the transaction that stores the last of them.
   * Runs take turns, as two at once would both find the same rows to be new.
   */
  run(signal: AbortSignal, onEnd: () => void = () => {}): Promise<number> {
    const run = this.lastRun.then(() => this.drain(signal, onEnd));
    this.lastRun = run.catch(() => {});
    return run;
  }

  /** With `once_per`, each batch uses up its keys, so asking again gives the next. */
  private async drain(signal: AbortSignal, onEnd: () => void): Promise<number> {
    const { store, log } = this.options;
    let queued = 0;
    let leftBefore = Number.POSITIVE_INFINITY;
    for (;;) {
      const scrubbedBefore = scrubbedCount(store);
      const answer = await this.ask(queryOf(this.report, store.path), signal).catch((error) => {
        throw namingReport(this.report, error);
      });
      // A key that differs on every run would never be used up.
      const isLast = answer.rowsLeft === 0 || answer.rowsLeft >= leftBefore;
      const isStored = await store.writeWhenFree(() => {
        // The query may have read a review that has been forgotten since.
        if (scrubbedCount(store) !== scrubbedBefore) return false;
        this.queue(answer);
        if (isLast) onEnd();
        return true;
      }, signal);
      if (!isStored) continue;
      queued += answer.rows.length;
      leftBefore = answer.rowsLeft;
      if (isLast) break;
    }
    if (queued > 0) log.info({ rows: queued }, `queued the report "${this.report.name}"`);
    return queued;
  }

  private queue({ columns, rows, keys }: QueryResult): void {
    if (rows.length === 0) return;
    const { store, destinations } = this.options;
    const { name, title, once_per, to } = this.report;
    // The type of a held destination is unknown, and any type can take the rows in parts.
    const takesWhole = (recipient: string): boolean =>
      once_per === undefined || destinations.some((each) => each.name === recipient && takesWholeTables(each));

    function send(recipients: string[], parts: () => QueryResult["rows"][]): void {
      if (recipients.length === 0) return;
      for (const [index, part] of parts().entries()) {
        const row_id = appendReport(store, {
          name,
          title: index === 0 ? title : `${title} (${index + 1})`,
          columns,
          rows: part,
        });
        const delivery = { stream: "reports", row_id, type: `report.${name}`, location_id: null } as const;
        for (const destination of recipients) enqueue(store, { ...delivery, destination, subject: `report ${name}` });
      }
    }
    send(to.filter(takesWhole), () => [rows]);
    send(
      to.filter((recipient) => !takesWhole(recipient)),
      () => splitForChat({ columns, rows }),
    );
    rememberReported(store, name, keys);
  }
}
