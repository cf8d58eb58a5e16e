// Judges the scheduled reports that a reader received.

import { localTime, MINUTE, stamp, wallAt, whenClockReached } from "./calendar.ts";
import { isLost, PROMPT_MS } from "./knowledge.ts";
import { afterReads, WAIT_FOR_READS_MS } from "./silence.ts";

/** By the service's clock. */
function ticksOf(seen, { hours, timezone }) {
  const ticks = [];
  const stepMs = 30 * MINUTE;
  for (let at = Math.ceil(seen.startedAt / stepMs) * stepMs; at < wallAt(seen, seen.endedAt); at += stepMs) {
    const [hour, minute] = localTime(at, timezone).time.split(":").map(Number);
    if (minute === 0 && hours.includes(hour)) ticks.push(at);
  }
  return ticks;
}

/** The clock may be set back while a report waits for the reads, and the run still serves the tick that had come. */
function latestReadingBy(seen, { at, ranAt }) {
  const earlier = seen.clockSteps.filter((step) => step.at <= at && step.at + step.offMs <= ranAt);
  const isDuringWait = (step) => ranAt - step.offMs - step.at <= WAIT_FOR_READS_MS && at >= ranAt - step.offMs;
  return Math.max(ranAt, ...earlier.filter(isDuringWait).map((step) => wallAt(seen, step.at)));
}

/** Each tick of a report is served once, but for a kill or a restore. One run serves all that passed during a stop. */
export function* eachTickIsServedOnce(seen, reader, mailbox) {
  for (const report of seen.reports.filter(({ to }) => to.includes(reader.sharesWith ?? reader.name))) {
    const subject = report.name;
    const ticks = ticksOf(seen, report);
    const attempts = mailbox.reports
      .filter(({ name }) => name === subject)
      .map((run) => ({ ...run, ranAt: latestReadingBy(seen, run) }));
    for (const tick of ticks) {
      const dueAt = whenClockReached(seen, tick);
      const deadline = afterReads(seen, dueAt, PROMPT_MS, [reader.name]);
      // A report that its reader refuses for good is dead, and one on a damaged page is gone.
      const isServed = attempts.some(
        ({ ranAt, at, status }) => ranAt >= tick && at <= deadline && [200, 400].includes(status),
      );
      const isGone = seen.recoveries.some(({ at, table }) => table === "deliveries" && at >= dueAt && at <= deadline);
      const isOff = reader.terms.some(
        ({ from, terms }, index) =>
          terms.rows.length === 0 && from <= deadline && !(reader.terms[index + 1]?.from < dueAt),
      );
      if (!isServed && !isGone && !isOff && deadline < Infinity)
        yield { subject, says: `had no report for ${stamp(tick)} by ${stamp(deadline)}` };
    }
    const runs = attempts
      .filter(({ status }) => status === 200)
      .map((run) => ({ ...run, tick: ticks.findLast((tick) => tick <= run.ranAt) }));
    for (const [index, { at, tick }] of runs.entries()) {
      const isRepeat = runs.slice(0, index).some((each) => each.tick === tick && !isLost(seen, each.at, at, []));
      if (!tick || isRepeat) yield { subject, says: `got a report at ${stamp(at)} that no tick was waiting for` };
    }
  }
}
