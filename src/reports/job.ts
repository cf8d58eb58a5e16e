import { type Destination, takesWholeTables } from "../delivery/destination.ts";
import { splitForChat } from "../delivery/messages/reports.ts";
import { enqueue } from "../delivery/queue.ts";
import { scrubbedCount } from "../erasure/forgotten.ts";
import { Recurrence } from "../store/recurrence.ts";
import { appendReport, rememberReported } from "../store/report-log.ts";
import type { Store } from "../store/store.ts";
import { HOUR, MINUTE } from "../support/clock.ts";
import { OperatorError } from "../support/errors.ts";
import type { Logger } from "../support/log.ts";
import type { Step } from "../support/worker.ts";
import type { Answer, Question } from "./query.ts";
import { checkReport, namingReport, questionOf, type Report } from "./report.ts";

export interface JobOptions {
  store: Store;
  log: Logger;
  destinations: Destination[];
  /** For a report that names none. */
  timezone: string;
  ask(question: Question, signal: AbortSignal): Promise<Answer>;
}

export function recurrenceOf(store: Store, name: string, pattern = "off", timezone = "UTC"): Recurrence {
  return new Recurrence(store, `report ${name}`, pattern, timezone);
}

/** Has a new report wait for its first tick. */
export function startCounting(store: Store, recurrence: Recurrence): void {
  if (recurrence.lastRunAt() === undefined) store.write(() => recurrence.markRun());
}

/** Runs one report, on its schedule or when asked, and queues the result. */
export class ReportJob {
  /** Why the query cannot be run. The report stays due meanwhile. */
  fault: string | null = null;

  private readonly recurrence: Recurrence;
  private failures = 0;
  private lastRun: Promise<unknown> = Promise.resolve();

  constructor(
    readonly report: Report,
    private readonly options: JobOptions,
  ) {
    this.recurrence = recurrenceOf(options.store, report.name, report.schedule, report.timezone ?? options.timezone);
  }

  readonly step: Step = async (signal) => {
    const { store, log } = this.options;
    startCounting(store, this.recurrence);
    try {
      // A mistake in Monday's report should show on the day that it is made.
      checkReport(store.sqlite, this.report);
      if (this.recurrence.waitMs() === 0) await this.run(signal, () => this.recurrence.markRun());
    } catch (error) {
      if (signal.aborted || !(error instanceof OperatorError)) throw error;
      this.fault = error.message;
      log.error(error.message);
      return Math.min(MINUTE * 2 ** this.failures++, HOUR);
    }
    this.fault = null;
    this.failures = 0;
    return this.recurrence.waitMs();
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
    const { store, log, ask } = this.options;
    let queued = 0;
    let leftBefore = Number.POSITIVE_INFINITY;
    for (;;) {
      const scrubbedBefore = scrubbedCount(store);
      const answer = await ask(questionOf(this.report, store.path), signal).catch((error) => {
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

  private queue({ columns, rows, keys }: Answer): void {
    if (rows.length === 0) return;
    const { store, destinations } = this.options;
    const { name, title, once_per, to } = this.report;
    // The type of a held destination is unknown, and any type can take the rows in parts.
    const takesWhole = (recipient: string): boolean =>
      once_per === undefined || destinations.some((each) => each.name === recipient && takesWholeTables(each));

    function send(recipients: string[], parts: () => Answer["rows"][]): void {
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
