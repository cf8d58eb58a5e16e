// The two ways in which the service tells of its own problems: a heartbeat that stops, and the `problems` stream.

import { appendProblem } from "../../db/logs.ts";
import type { WorkerTools } from "../../db/store.ts";
import { DAY, MINUTE, SECOND } from "../../lib/clock.ts";
import { request } from "../../lib/http-client.ts";
import { NoAnswer } from "../../lib/no-answer.ts";
import type { WorkerStep } from "../../lib/worker.ts";
import { keyOf, type Problem, type ProblemText, remedyIn, warning } from "../../problems/problems.ts";
import type { StatusReporter } from "./status.ts";

/** Long enough for a refused key to show, so that a crash loop does not pass for health. */
const FIRST_BEAT_MS = 5 * SECOND;

/** Fetches the URL each minute while there is no problem. Whoever watches it raises the alarm when that stops. */
export function heartbeat(
  url: string,
  reporter: StatusReporter,
  { store, world, log, problems }: WorkerTools,
): WorkerStep {
  const { clock } = world;
  const firstAt = clock.monotonic() + FIRST_BEAT_MS;
  let acceptedMs = clock.monotonic();
  reporter.heartbeat = { accepted_at: null, error: null };
  // Only a warning, since a problem would stop the heartbeat from being tried again.
  problems.watch(() => {
    const error = reporter.heartbeat?.error;
    return error ? [warning("heartbeat_failing", clock.monotonic() - acceptedMs, error)] : [];
  });

  return async (signal) => {
    const startedAt = clock.monotonic();
    if (startedAt < firstAt) return firstAt - startedAt;
    if ((await reporter.examine()).problems.every(({ level }) => level === "warning")) {
      const answer = await request(world, { url, timeoutMs: 10 * SECOND, signal }).catch((error: NoAnswer) => error);
      const reason = answer instanceof NoAnswer ? answer.message : !answer.ok && `HTTP ${answer.status}`;
      const accepted_at = reason ? (reporter.heartbeat?.accepted_at ?? null) : store.stamp();
      reporter.heartbeat = { accepted_at, error: reason || null };
      if (!reason) acceptedMs = clock.monotonic();
      else if (!signal.aborted) log.warn({ reason }, "the heartbeat was not accepted at heartbeat.url");
    }
    return MINUTE - (clock.monotonic() - startedAt);
  };
}

const LOOK_EVERY_MS = 10 * SECOND;
/** How long a problem must stay away before it is cleared. It is longer each time that it comes back within a day. */
const QUIET_MS = [MINUTE, 15 * MINUTE, 60 * MINUTE, 360 * MINUTE];

/** A problem that readers have been told of. */
interface Told {
  notice: ProblemText;
  /** How often it has come back without a quiet day in between. */
  returns: number;
  /** Null while it is open. */
  clearedMs: number | null;
}

/** Turns the problems of `status` into the `problems` stream: one row when each is raised, and one when it clears. */
export class ProblemWatch {
  /** Seen and not yet stored. A locked database stays here until it can be told of, though it is over by then. */
  private readonly untold = new Map<string, Problem>();
  private readonly lastSeenMs = new Map<string, number>();
  /** A problem may take a while to show again after a start, so each counts as seen then. */
  private readonly startedMs: number;

  /** `outage` is why the workers were down until now, which they could tell nobody of. */
  constructor(
    private readonly reporter: StatusReporter,
    outage: Problem | null,
  ) {
    this.startedMs = reporter.sources.store.now();
    if (outage) this.untold.set(keyOf(outage), outage);
  }

  readonly step = async (): Promise<number> => {
    const { store } = this.reporter.sources;
    const { problems, isWhole } = await this.reporter.examine();
    for (const each of problems.filter(({ level }) => level === "problem")) {
      this.untold.set(keyOf(each), each);
      this.lastSeenMs.set(keyOf(each), store.now());
    }
    const told = new Map(store.recall<[string, Told][]>("problems_told"));
    const raised = [...this.untold].filter(([key]) => told.get(key)?.clearedMs !== null);
    const cleared = [...told].filter(([key, each]) => isWhole && this.isOver(key, each));
    if (raised.length + cleared.length > 0) store.write(() => this.tell(told, raised, cleared));
    this.untold.clear();
    return LOOK_EVERY_MS;
  };

  private isOver(key: string, { returns, clearedMs }: Told): boolean {
    const quietMs = this.reporter.sources.store.now() - (this.lastSeenMs.get(key) ?? this.startedMs);
    return clearedMs === null && quietMs >= (QUIET_MS[Math.min(returns, QUIET_MS.length - 1)] as number);
  }

  private tell(told: Map<string, Told>, raised: [string, Problem][], cleared: [string, Told][]): void {
    const { store, situation } = this.reporter.sources;
    const now = store.now();
    for (const [key, { clearedMs }] of told) if (clearedMs !== null && now - clearedMs > DAY) told.delete(key);
    for (const [key, each] of cleared) {
      appendProblem(store, "problem.cleared", each.notice);
      told.set(key, { ...each, clearedMs: now });
    }
    for (const [key, { code, problem, remedy }] of raised) {
      const notice = { code, problem, remedy: remedyIn(situation, { problem, remedy }) };
      appendProblem(store, "problem.raised", notice);
      told.set(key, { notice, returns: (told.get(key)?.returns ?? -1) + 1, clearedMs: null });
    }
    store.remember("problems_told", [...told]);
  }
}
