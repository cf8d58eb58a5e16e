import type { Config, Held } from "../config.ts";
import type { RunErrand } from "../errands.ts";
import type { Store } from "../store/store.ts";
import { SECOND, within } from "../support/clock.ts";
import type { Logger } from "../support/log.ts";
import { shellWord } from "../support/text.ts";
import { problem, type Trouble } from "../support/trouble.ts";
import { IDLE, type Spawn } from "../support/worker.ts";
import { ReportJob, recurrenceOf, startCounting } from "./job.ts";
import { PROCESS_LIMITS } from "./limits.ts";
import type { Answer, Question } from "./query.ts";

const HEAD_START_MS = 2 * SECOND;

export interface ReporterOptions {
  config: Config;
  store: Store;
  log: Logger;
  spawn: Spawn;
  runErrand: RunErrand;
}

/** Keeps a worker running for each report. */
export class Reporter {
  readonly jobs: ReportJob[];

  private nextTurn: Promise<unknown> = Promise.resolve();

  constructor(
    readonly held: Held[],
    private readonly options: ReporterOptions,
  ) {
    const { config, store, log, spawn } = options;
    const shared = { store, log, destinations: config.destination, timezone: config.sweeps.timezone, ask: this.ask };
    this.jobs = config.report.map((report) => new ReportJob(report, shared));
    for (const { report, step } of this.jobs) spawn(`"${report.name}" report`, step);

    for (const { name, fault } of held) {
      log.error(`${fault}. It is held until that is mended`);
      if (name === null) continue;
      // One that is held from its first day is owed the ticks that pass meanwhile.
      spawn(`held "${name}" report`, () => {
        startCounting(store, recurrenceOf(store, name));
        return IDLE;
      });
    }
  }

  *troubles(): Generator<Trouble> {
    for (const { name, fault } of this.held) {
      yield problem(
        "report_held",
        `A report is held: ${fault}.`,
        "Mend that, and run `listingsd reload`. If it has come due meanwhile, it is then sent.",
        name ?? undefined,
      );
    }
    for (const { report, fault } of this.jobs) {
      if (fault === null) continue;
      yield problem(
        "report_failing",
        `A report cannot be made: ${fault}.`,
        `Mend the query, try it with \`listingsd report ${shellWord(report.name)}\`, and run \`listingsd reload\`.`,
        report.name,
      );
    }
  }

  /**
   * Each query is a process, and a report for each shop would start them all in the same second. So one starts when the
   * one before it has ended or has had a short head start, which is all that an endless query can cost the others.
   */
  private readonly ask = (question: Question, signal: AbortSignal): Promise<Answer> => {
    const { store, runErrand } = this.options;
    const turn = this.nextTurn;
    const answer = turn.then(() => runErrand("runQuery", [question], { ...PROCESS_LIMITS, signal }));
    const ended = answer.catch(() => {});
    this.nextTurn = turn.then(() => within(store.clock, HEAD_START_MS, ended));
    return answer;
  };
}
