import { appendProblem } from "../store/problem-log.ts";
import { DAY, MINUTE, SECOND } from "../support/clock.ts";
import { forInstance } from "../support/text.ts";
import type { Notice, Trouble } from "../support/trouble.ts";
import type { Parts } from "./parts.ts";
import { examine } from "./status/status.ts";

const LOOK_EVERY_MS = 10 * SECOND;
/** How long a problem must stay away before it is cleared. It is longer each time that it comes back within a day. */
const QUIET_MS = [MINUTE, 15 * MINUTE, 60 * MINUTE, 360 * MINUTE];

/** A problem that readers have been told of. */
interface Told {
  notice: Notice;
  /** How often it has come back without a quiet day in between. */
  returns: number;
  /** Null while it is open. */
  clearedMs: number | null;
}

function keyOf({ code, about = "" }: Trouble): string {
  return `${code} ${about}`;
}

/** Turns the problems of `status` into the `problems` stream: one row when each is raised, and one when it clears. */
export class ProblemWatch {
  /** Seen and not yet stored. A locked database stays here until it can be told of, though it is over by then. */
  private readonly untold = new Map<string, Trouble>();
  private readonly lastSeenMs = new Map<string, number>();
  /** A problem may take a while to show again after a start, so each counts as seen then. */
  private readonly startedMs: number;

  /** `outage` is why the workers were down until now, which they could tell nobody of. */
  constructor(
    private readonly parts: Parts,
    outage: Trouble | null,
  ) {
    this.startedMs = parts.store.now();
    if (outage) this.untold.set(keyOf(outage), outage);
  }

  readonly step = async (): Promise<number> => {
    const { store } = this.parts;
    const { troubles, isWhole } = await examine(this.parts);
    for (const trouble of troubles.filter(({ level }) => level === "problem")) {
      this.untold.set(keyOf(trouble), trouble);
      this.lastSeenMs.set(keyOf(trouble), store.now());
    }
    const told = new Map(store.recall<[string, Told][]>("problems_told"));
    const raised = [...this.untold].filter(([key]) => told.get(key)?.clearedMs !== null);
    const cleared = [...told].filter(([key, each]) => isWhole && this.isOver(key, each));
    if (raised.length + cleared.length > 0) store.write(() => this.tell(told, raised, cleared));
    this.untold.clear();
    return LOOK_EVERY_MS;
  };

  private isOver(key: string, { returns, clearedMs }: Told): boolean {
    const quietMs = this.parts.store.now() - (this.lastSeenMs.get(key) ?? this.startedMs);
    return clearedMs === null && quietMs >= (QUIET_MS[Math.min(returns, QUIET_MS.length - 1)] as number);
  }

  private tell(told: Map<string, Told>, raised: [string, Trouble][], cleared: [string, Told][]): void {
    const { store, installedAs } = this.parts;
    const now = store.now();
    for (const [key, { clearedMs }] of told) if (clearedMs !== null && now - clearedMs > DAY) told.delete(key);
    for (const [key, each] of cleared) {
      appendProblem(store, "problem.cleared", each.notice);
      told.set(key, { ...each, clearedMs: now });
    }
    for (const [key, { code, problem, remedy }] of raised) {
      const notice = { code, problem, remedy: forInstance(installedAs, remedy) };
      appendProblem(store, "problem.raised", notice);
      told.set(key, { notice, returns: (told.get(key)?.returns ?? -1) + 1, clearedMs: null });
    }
    store.remember("problems_told", [...told]);
  }
}
