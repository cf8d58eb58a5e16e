// Judges whether silence could be trusted: what was said while the mirror was behind, and who heard of problems.

import { afterCalm, clockDoubtMs, DAY, HOUR, isInHours, MINUTE, stamp } from "./calendar.ts";
import {
  hasRecovered,
  isAbout,
  isLost,
  knownBy,
  mayBeDismissed,
  mayBeHistory,
  mayBeNews,
  mustBeOpen,
  PROMPT_MS,
} from "./knowledge.ts";
import { hasEveryShop, isUntaken, rowsFor, settingsBetween, termsAt } from "./terms.ts";

/** How long the running service holds back what needs a true mirror. */
export const WAIT_FOR_READS_MS = 2 * HOUR;
const CATCH_UP_MS = 30 * MINUTE;

/** A stop, an outage or a refused key has let nothing be read for so long that a sweep must be an hour overdue. */
export function mustBeBehind(seen, { lastReadAt, at, ranAt }) {
  const madeAt = ranAt || at;
  return madeAt - lastReadAt > seen.quickestSweepMs + HOUR + MINUTE + clockDoubtMs(seen);
}

/** The first reads may be under way, or those that make up for a stop, an outage, a recovery or a step of the clock. */
function mayBeBehind(seen, at) {
  const instants = [{ at: seen.startedAt }, ...seen.clockSteps].map((each) => ({ from: each.at, to: each.at }));
  const gaps = seen.outages.filter(({ of }) => of === "service" || of === "provider");
  const isCause = ({ from, to }) => to - from >= 30 * MINUTE || hasRecovered(seen, from, from);
  return [...instants, ...gaps.filter(isCause)].some(
    ({ from, to }) => from <= at && at < afterCalm(seen, to, CATCH_UP_MS, ["provider"]),
  );
}

/** As `afterCalm`, for a message that waits for the reads while the mirror is behind. */
export function afterReads(seen, from, lengthMs, others, isOpen = undefined) {
  const prompt = afterCalm(seen, from, lengthMs, others, isOpen);
  const mayWait = mayBeBehind(seen, prompt - lengthMs) || mayBeBehind(seen, prompt);
  return mayWait ? afterCalm(seen, from, WAIT_FOR_READS_MS + lengthMs, others, isOpen) : prompt;
}

/** Whether the message says that its alert is still open, which a first telling does not. */
export function saysStillOpen(seen, reader, item) {
  if (reader.type === "http" || item.kind === "routine" || !item.shop) return false;
  const [row] = rowsFor(seen, reader, termsAt(reader, item.at), item);
  return item.isReminder || item.isHistory || row?.only_after > 0;
}

/** While the mirror is behind, nothing says what is open, or that nothing is, without the age of its data. */
export function* oldDataGivesItsAge(seen, reader, mailbox) {
  const claims = [...mailbox.items.filter((item) => saysStillOpen(seen, reader, item)), ...mailbox.reports];
  for (const claim of claims.filter(({ status, givesAge }) => status === 200 && !givesAge)) {
    const { at, lastReadAt, title = claim.name, subject = title } = claim;
    if (mustBeBehind(seen, claim))
      yield {
        subject,
        at,
        says: `got "${title}" at ${stamp(at)} with no age, though nothing was read since ${stamp(lastReadAt)}`,
      };
  }
}

/** Only those who have every shop hear of a problem, and at most once a day. */
export function* problemsAreToldSparingly(seen, reader, mailbox) {
  const taken = mailbox.problems.filter(({ status }) => status === 200);
  for (const [index, { at, name }] of taken.entries()) {
    const fault = (words) => ({ subject: name, at, says: `got "${name}" at ${stamp(at)}, ${words}` });
    if (!settingsBetween(seen, 0, at).some((from) => hasEveryShop(seen, reader, from)))
      yield fault("without having every shop");
    const last = taken.slice(0, index).findLast((each) => each.name === name);
    if (!last || !name.startsWith("Problem") || isLost(seen, last.at, at, []) || hasRecovered(seen, last.at, at))
      continue;
    // The last one may have been kept waiting, so the day counts from when the way to the reader was last clear.
    const isOpen = (time) => isInHours(seen, reader, time);
    if (afterCalm(seen, at - DAY + clockDoubtMs(seen), PROMPT_MS, [reader.name], isOpen) < last.at)
      yield fault("for the second time in a day");
  }
}

/** Those who have every shop hear of a key that has been refused for an hour of running. */
export function* aRefusedKeyIsTold(seen, reader, mailbox) {
  for (const { from, to } of seen.outages.filter(({ status }) => status === 401)) {
    const isBlamedElsewhere = seen.outages.some(
      (each) => each.of === "provider" && each.status !== 401 && each.from < to && each.to > from,
    );
    const raisedBy = afterCalm(seen, from, seen.quickestSweepMs + HOUR + PROMPT_MS + clockDoubtMs(seen), []);
    const deadline = afterCalm(seen, raisedBy, PROMPT_MS, [reader.name], (at) => isInHours(seen, reader, at));
    if (isBlamedElsewhere || deadline > to || hasRecovered(seen, from, deadline)) continue;
    const times = settingsBetween(seen, from, deadline);
    const isTold = mailbox.problems.some(({ at, status, isOfKey }) => isOfKey && status === 200 && at <= deadline);
    if (!isTold && times.every((at) => hasEveryShop(seen, reader, at)))
      yield { at: deadline, says: `was not told by ${stamp(deadline)} that the key is refused` };
  }
}

/** Those who have every shop hear of a bad review that no reader takes. It may wait an hour for its shop to be read. */
export function* untakenReviewsAreTold(seen, reader, mailbox) {
  for (const trouble of seen.troubles.filter(({ kind, resumes }) => kind === "bad_reviews" && !resumes)) {
    const knownAt = knownBy(seen, trouble, seen.endedAt);
    const isOpen = (at) => isInHours(seen, reader, at);
    const deadline = afterCalm(seen, knownAt + clockDoubtMs(seen), HOUR + PROMPT_MS, [reader.name], isOpen);
    const isTheirs = (at) => hasEveryShop(seen, reader, at) && isUntaken(seen, trouble, at, ({ may }) => may(trouble));
    if (!settingsBetween(seen, trouble.at, deadline).every(isTheirs) || !mustBeOpen(seen, trouble, deadline)) continue;
    if (mayBeDismissed(seen, trouble, trouble.at, deadline)) continue;
    const isOwed =
      mayBeNews(seen, trouble, deadline) && !mayBeHistory(seen, trouble, deadline) && deadline - trouble.at < 3 * DAY;
    const told = [...mailbox.items.filter((item) => isAbout(trouble)(item) && item.status === 200), ...mailbox.cuts];
    if (isOwed && !told.some(({ at }) => at <= deadline))
      yield {
        ...trouble,
        at: deadline,
        says: `was not told by ${stamp(deadline)} of ${trouble.what} that no reader takes`,
      };
  }
}
