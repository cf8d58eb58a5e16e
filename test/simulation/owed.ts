// Judges whether a reader got all that it was owed, in time.

import { afterCalm, clockDoubtMs, DAY, HOUR, isInHours, stamp } from "./calendar.ts";
import {
  dismissalsOf,
  expiresFrom,
  hasRecovered,
  historyOf,
  isAbout,
  isAsBadAs,
  isLost,
  isRecognisable,
  knownBy,
  LIFETIME_MS,
  mayBeDismissed,
  mayBeHistory,
  mustBeOpen,
  PROMPT_MS,
  sharingAlert,
  sightingsOf,
  tableOf,
  timesShown,
} from "./knowledge.ts";
import { afterReads } from "./silence.ts";
import { FILTERS, rowsFor, termsAt } from "./terms.ts";

/** A list of history waits up to an hour for the first reads to end. */
const HISTORY_MS = HOUR + PROMPT_MS;
/** A delivery dies after waiting four days. */
const PATIENCE_MS = 3 * DAY;

const hasNewTerms = (reader, from, until) => reader.terms.some((each) => each.from >= from && each.from <= until);

/** The last time at which a delivery of this trouble may have died, or -Infinity. */
function lastDeath(seen, reader, trouble, items) {
  const refusals = items.filter(({ status, at }) => status === 400 && at >= trouble.at);
  const outages = seen.outages.filter(
    ({ of, from, to }) => of === reader.name && to - Math.max(from, trouble.at) > PATIENCE_MS,
  );
  return Math.max(...refusals.map(({ at }) => at), ...outages.map(({ to }) => to));
}

/** The latest time from which `only_after` can run. An alert keeps its age, and one of history is as old as its review. */
function openedBy(seen, trouble, shownAt) {
  if (hasRecovered(seen, 0, shownAt)) return shownAt;
  if (trouble.at < seen.startedAt && trouble.datedAt) return trouble.datedAt;
  const before = historyOf(seen, trouble).find((each) => each !== trouble && each.endedAt === trouble.at);
  const wasOpen = before && mustBeOpen(seen, before, trouble.at - 1) && shownAt < expiresFrom(seen, before);
  return wasOpen ? knownBy(seen, before, shownAt) : shownAt;
}

/** By when the reader had to be told of a trouble that the service was shown at `shownAt`. Infinity if it need not be. */
function deadlineFor(seen, reader, trouble, shownAt, items, sharing) {
  const terms = termsAt(reader, shownAt);
  const [row] = rowsFor(seen, reader, terms, trouble);
  const [first] = historyOf(seen, trouble);
  if (!row || shownAt <= reader.terms[0].from || !isRecognisable(seen, trouble, shownAt)) return Infinity;
  if (terms.filter && !FILTERS[terms.filter].must(trouble, first)) return Infinity;

  // What is no worse than before was news only when its alert began.
  const news = sharing.findLast((each) => isAsBadAs(each, trouble));
  const newsAt = news.at;
  const isListed = trouble.isFoundByRules || mayBeHistory(seen, news, shownAt) || hasNewTerms(reader, newsAt, shownAt);
  const diedAt = lastDeath(seen, reader, trouble, items);
  // An app gets no history, and no second try but by a replay. Nor does a routine change.
  const isSentOnce = reader.type === "http" || trouble.kind === "routine";
  if (isSentOnce && (isListed || diedAt > 0)) return Infinity;
  if (trouble.kind === "routine" && (hasRecovered(seen, 0, shownAt) || shownAt - trouble.at > 6 * DAY)) return Infinity;

  // A reader that names store ids waits until the shop is known.
  const isKept = (at) => !isLost(seen, at, Math.max(at, shownAt), ["locations"]);
  const knownAt = row.locations ? (timesShown(seen, seen.shops.get(trouble.shop).state).find(isKept) ?? Infinity) : 0;
  const agedAt = row.only_after ? openedBy(seen, trouble, shownAt) + row.only_after * HOUR + clockDoubtMs(seen) : 0;
  // A telling whose delivery died is tried again daily.
  const from = Math.max(shownAt, agedAt, knownAt, diedAt + DAY + clockDoubtMs(seen));
  const isOpen = (at) => isInHours(seen, reader, at);
  const after = row.only_after ? afterReads : afterCalm;
  const deadline = after(seen, from, isListed ? HISTORY_MS : PROMPT_MS, [reader.name, "provider"], isOpen);

  // Later sightings have deadlines of their own, under the new terms or in the recovered database.
  if (hasNewTerms(reader, shownAt, deadline)) return Infinity;
  // New rules may come between the read and the alert.
  if (trouble.isEndedByRules && trouble.endedAt - shownAt < PROMPT_MS) return Infinity;
  const tables = [
    "alerts",
    "tellings",
    "locations",
    tableOf(trouble),
    ...(isSentOnce ? ["deliveries", "changes"] : []),
  ];
  if (isLost(seen, shownAt, deadline, tables) || deadline - newsAt > LIFETIME_MS) return Infinity;

  // With a damaged page goes the only note of who was owed what. What is open is listed again, and the rest is not.
  const hasLostTellings = seen.recoveries.some(
    ({ at, table }) => (table === "tellings" || table === "alerts") && at >= newsAt && at <= deadline,
  );
  if (hasLostTellings && reader.type === "http") return Infinity;
  const lasts = !trouble.neverOpens && Math.min(trouble.endedAt, expiresFrom(seen, trouble)) > deadline;
  const isStillOpen = lasts && !mayBeDismissed(seen, trouble, shownAt, deadline);
  return isStillOpen || !(isListed || row.only_after || hasLostTellings) ? deadline : Infinity;
}

/** A message from this time on can tell of the trouble. Not every trouble has a state that must be read first. */
function learntFrom(seen, trouble) {
  if (!trouble.state || trouble.events || trouble.resumes || trouble.isFoundByRules) return trouble.at;
  return timesShown(seen, trouble.state).find((at) => at >= trouble.at) ?? Infinity;
}

/** Whatever went wrong or got worse, and stayed so until the service could see it, reaches each reader that takes it. */
export function* everyTroubleIsTold(seen, reader, mailbox) {
  for (const trouble of seen.troubles) {
    const items = mailbox.items.filter(isAbout(trouble));
    const sharing = sharingAlert(seen, trouble);
    const since = Math.min(...sharing.filter((each) => isAsBadAs(each, trouble)).map((each) => learntFrom(seen, each)));
    // A reader who last heard that it was over is owed its return.
    const isOutdated = ({ at, saysClosed, saysDismissed }) =>
      saysClosed && !saysDismissed && at < trouble.at && !trouble.neverOpens;
    const told = items.find((item) => item.status === 200 && item.at >= since && !item.isReminder && !isOutdated(item));
    const cuts = mailbox.cuts.filter(({ at, isRoutine }) => at >= since && isRoutine === (trouble.kind === "routine"));
    const toldAt = Math.min(told?.at ?? Infinity, ...cuts.map(({ at }) => at));
    for (const shownAt of sightingsOf(seen, trouble).filter((at) => at < toldAt)) {
      const deadline = deadlineFor(seen, reader, trouble, shownAt, items, sharing);
      if (toldAt <= deadline) continue;
      const was = told ? `told only at ${stamp(told.at)}` : "never told";
      const when = `it could be seen at ${stamp(shownAt)}, and was due by ${stamp(deadline)}`;
      yield { ...trouble, at: deadline, says: `was ${was} that ${trouble.what} at ${trouble.shop}: ${when}` };
      break;
    }
  }
}

/** A reader with `remind_after` is reminded of what stays open. */
export function* remindersCome(seen, reader, mailbox) {
  const taken = mailbox.items.filter(({ status }) => status === 200);
  for (const told of taken.filter(({ isReminder, kind }) => !isReminder && kind !== "routine")) {
    if (told.isUnsure || told.saysDismissed) continue;
    const rows = told.shop ? rowsFor(seen, reader, termsAt(reader, told.at), told) : [];
    if (rows.length === 0 || rows.some((row) => !row.remind_after)) continue;
    const waitedAt = told.at + Math.max(...rows.map((row) => row.remind_after)) * HOUR + clockDoubtMs(seen);
    const reopenings = dismissalsOf(seen, told, Infinity).map(({ reopenedAt }) => reopenedAt);
    const dueAt = Math.max(waitedAt, ...reopenings.filter(Number.isFinite));
    const deadline = afterReads(seen, dueAt, PROMPT_MS, [reader.name], (at) => isInHours(seen, reader, at));
    const trouble = historyOf(seen, told, told.at).find((each) => mustBeOpen(seen, each, deadline));
    if (!trouble || hasNewTerms(reader, told.at, deadline) || hasRecovered(seen, told.at, deadline)) continue;
    // A worsening starts the wait again.
    const items = mailbox.items.filter(isAbout(told));
    const hasNews = historyOf(seen, told, deadline).some(({ at }) => at > told.at);
    const isMet = [...items.filter(({ status }) => status === 200), ...mailbox.cuts].some(
      ({ at }) => at > told.at && at <= deadline,
    );
    if (!isMet && !hasNews && lastDeath(seen, reader, { at: told.at }, items) < 0)
      yield { ...trouble, at: deadline, says: `was not reminded by ${stamp(deadline)} that ${trouble.what}` };
  }
}
