// With no heartbeat and no destination on `problems`, a service that cannot tell of alerts would look like a quiet week.
// So those who have every shop are told of such a problem once it has lasted, and of its end.

import { appendProblem } from "../../db/logs.ts";
import type { ProblemRow } from "../../db/schema.ts";
import { channelTo, type Destination } from "../../delivery/destination.ts";
import { enqueue } from "../../delivery/sending/queue.ts";
import { DAY, HOUR, MINUTE } from "../../lib/clock.ts";
import type { WorkerStep } from "../../lib/worker.ts";
import { BLOCKING_READS, STOPPING_ALERTS } from "../../problems/catalogue.ts";
import { type Problem, type ProblemText, remedyIn } from "../../problems/problems.ts";
import type { StatusReporter } from "./status.ts";

const LOOK_EVERY_MS = 5 * MINUTE;
const TELL_AFTER_MS = HOUR;
/** A problem can take some minutes to show again after a start, so it is over only once this many looks have missed it. */
const LOOKS_TO_CLEAR = 4;

/** What is known of the problems with one code. */
interface Watched {
  /** It counts looks, and so only the time that the service ran. */
  lastedMs: number;
  missed: number;
  lookedMs: number;
  /** When readers were last told of it. */
  toldMs: number | null;
  /** What they were told and who, until they have been told of its end. */
  told: { notice: ProblemText; names: string[]; abouts: (string | null)[] } | null;
}

/** While nothing can be read, these are the same news. */
const FOLLOW_FROM_BLOCKED_READS = ["sweep_failed", "sweep_late", "reads_parked"];

function worthTelling(all: Problem[]): Problem[] {
  const problems = all.filter(({ level, code }) => level === "problem" && STOPPING_ALERTS.includes(code));
  const isBlocked = problems.some(({ code }) => BLOCKING_READS.includes(code));
  return problems.filter(({ code }) => !(isBlocked && FOLLOW_FROM_BLOCKED_READS.includes(code)));
}

export function unheardProblems(reporter: StatusReporter, readers: Destination[]): WorkerStep {
  const { store, situation } = reporter.sources;

  function tell(type: ProblemRow["type"], notice: ProblemText, names: string[]): void {
    const row_id = appendProblem(store, type, notice);
    for (const { name } of readers.filter((each) => names.includes(each.name)))
      enqueue(store, { destination: name, stream: "problems", row_id, type, location_id: null, subject: "problems" });
  }

  function follow(watched: Watched, problems: Problem[]): Watched {
    const now = store.now();
    if (problems.length === 0) {
      const isOver = watched.missed + 1 >= LOOKS_TO_CLEAR;
      if (isOver && watched.told) tell("problem.cleared", watched.told.notice, watched.told.names);
      return { ...watched, missed: watched.missed + 1, ...(isOver && { lastedMs: 0, told: null }) };
    }
    const lastedMs = watched.lastedMs + (watched.missed > 0 ? 0 : Math.min(now - watched.lookedMs, LOOK_EVERY_MS));
    const seen = { ...watched, lastedMs, missed: 0, lookedMs: now };
    // One manager whose mailbox is gone for good must not hide the next.
    const untold = problems.filter(({ about = null }) => !watched.told?.abouts.includes(about));
    // A disk that goes on filling would soon leave no room to store the message.
    const hasLasted = lastedMs >= TELL_AFTER_MS || problems[0]?.code === "disk_low";
    if (untold.length === 0 || !hasLasted || now - (watched.toldMs ?? -Infinity) < DAY) return seen;
    // Word that a reader cannot be reached would get to that reader only once it was over.
    const isAbout = (each: Destination): boolean =>
      untold.every(({ about }) => about === each.name || (about && about === channelTo(each).server));
    const names = readers.filter((each) => !isAbout(each)).map(({ name }) => name);
    const [{ code, problem, remedy }] = untold as [Problem];
    const more = problems.length > 1 ? ` \`listingsd status\` lists ${problems.length - 1} more like it.` : "";
    const notice = {
      code,
      problem: `${problem} Until this is mended, alerts may be late or missing.`,
      remedy: remedyIn(situation, { problem, remedy: remedy + more }),
    };
    if (names.length > 0) tell("problem.raised", notice, names);
    return names.length > 0
      ? { ...seen, toldMs: now, told: { notice, names, abouts: problems.map(({ about = null }) => about) } }
      : seen;
  }

  return async () => {
    const { problems: all, isWhole } = await reporter.examine();
    const problems = worthTelling(all);
    const stored = store.recall<Record<string, Watched>>("unheard_problems") ?? {};
    const isQuiet = ({ missed }: Watched): boolean => missed >= LOOKS_TO_CLEAR;
    const codes = new Set([
      ...problems.map(({ code }) => code),
      ...Object.keys(stored).filter((code) => isWhole && !isQuiet(stored[code] as Watched)),
    ]);
    if (codes.size === 0) return LOOK_EVERY_MS;
    store.write(() => {
      for (const code of codes) {
        const watched = stored[code] ?? { lastedMs: 0, missed: 0, lookedMs: store.now(), toldMs: null, told: null };
        stored[code] = follow(
          watched,
          problems.filter((each) => each.code === code),
        );
      }
      store.remember("unheard_problems", stored);
    });
    return LOOK_EVERY_MS;
  };
}
