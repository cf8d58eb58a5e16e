import type * as z from "zod";
import { Schedule } from "../db/schedule.ts";
import type { RunJob } from "../lib/child-process.ts";
import { SECOND, within } from "../lib/clock.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import { IDLE } from "../lib/worker.ts";
import { problem } from "../problems/problems.ts";
import { limitsFor, runQueryBatch } from "./query.ts";
import type { Report } from "./report.ts";
import { type ReportTools, type reportStatusSchema, ScheduledReport } from "./scheduled-report.ts";

const HEAD_START_MS = 2 * SECOND;

export interface SchedulerOptions extends Omit<ReportTools, "ask"> {
  runJob: RunJob;
}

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
    this.reports = reports.map((report) => new ScheduledReport(report, { ...options, ask: this.ask }));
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

  statuses(): z.infer<typeof reportStatusSchema>[] {
    const held = this.held.map(({ name, fault }) => ({
      name: name ?? "",
      ran_at: null,
      rows: null,
      next_at: null,
      error: fault,
    }));
    return [...this.reports.map((report) => report.status()), ...held];
  }

  /**
   * Each query is a process, and a report for each shop would start them all in the same second. So one starts when the
   * one before it has ended or has had a short head start, which is all that an endless query can cost the others.
   */
  private readonly ask: ReportTools["ask"] = (requests, signal) => {
    const { store, runJob } = this.options;
    const turn = this.nextTurn;
    const answer = turn.then(() =>
      runJob(runQueryBatch, [requests], { ...limitsFor(requests[0]?.database ?? null), signal }),
    );
    const ended = answer.catch(() => {});
    this.nextTurn = turn.then(() => within(store.clock, HEAD_START_MS, ended));
    return answer;
  };
}
