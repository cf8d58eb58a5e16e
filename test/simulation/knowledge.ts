// What the service can be held to know of a trouble, and by when. It goes by the answers and webhooks that it was given.

import { afterCalm, clockDoubtMs, DAY, HOUR, MINUTE } from "./calendar.ts";
import { REVIEW_KINDS } from "./reviews.ts";

/** A list waits up to five minutes for the one before it, and a destination that was down is tried once a minute. */
export const PROMPT_MS = 15 * MINUTE;
/** Thirty days, less one so that no step of the clock decides a case. */
export const LIFETIME_MS = 29 * DAY;
/** How long a break stands if only a webhook showed it. */
const HEARSAY_MS = 7 * DAY;

/** The tables of the mirror that salvages damage, by the kinds whose records they hold. */
const TABLE_OF = { removed_reviews: "reviews", profile_changes: "locations" };
export const tableOf = ({ kind }) => (REVIEW_KINDS.includes(kind) ? "reviews" : (TABLE_OF[kind] ?? "listings"));

const EXPIRING = [...REVIEW_KINDS, "refused_posts"];

export const isAbout = (a) => (b) => a.kind === b.kind && a.subject === b.subject && a.shop === b.shop;

/** The troubles of the same kind, subject and shop as this trouble or message, oldest first. */
export const historyOf = (seen, about, until = Infinity) =>
  seen.troubles.filter((each) => isAbout(about)(each) && each.at <= until);

export const isAsBadAs = (a, b) => b.badness.every((value, index) => a.badness[index] >= value);

/** Whether what the service learnt at `at` was lost by `until`, to a restore or with a damaged page of these tables. */
export function isLost(seen, at, until, tables) {
  const lostIt = ({ backupAt, table }) => (table ? tables.includes(table) : backupAt <= at);
  return seen.kills.includes(at) || seen.recoveries.some((each) => each.at >= at && each.at <= until && lostIt(each));
}

export const hasRecovered = (seen, from, until) => seen.recoveries.some(({ at }) => at >= from && at <= until);

export const timesShown = (seen, ...states) =>
  states.flatMap((state) => seen.shown.get(state) ?? []).sort((a, b) => a - b);

/** The first of these times, from `from` on, that no kill, restore or salvage had put in doubt by `until`. */
function firstKept(seen, times, from, until) {
  return times.find((at) => at >= from && !seen.kills.includes(at) && !hasRecovered(seen, at, until)) ?? Infinity;
}

const digestedBy = (seen, at) => afterCalm(seen, at, PROMPT_MS, ["provider"]);

/** By when every sweep has run. The extra hour is for late webhooks, lagging lists and second looks. */
function sweptBy(seen, at) {
  return afterCalm(seen, at, seen.slowestSweepMs + HOUR + clockDoubtMs(seen), ["provider"]);
}

/** The times at which the service was shown the trouble while it lasted. The sweeps count, whether or not they did. */
export function sightingsOf(seen, trouble) {
  const { state, events = [], at, endedAt } = trouble;
  const isReadable = state || events.length === 0;
  const swept = isReadable ? [sweptBy(seen, at), seen.allReadBy] : [];
  return [...timesShown(seen, state, ...events), ...swept]
    .filter((shownAt) => shownAt >= at && shownAt < endedAt)
    .sort((a, b) => a - b);
}

/** A mend that a read finds is dated by the service's clock, so a webhook about a later break can seem to be older. */
function maySeemMended(seen, trouble, at) {
  const aheadMs = Math.max(0, ...seen.clockSteps.filter((step) => step.at <= at).map(({ offMs }) => offMs));
  return historyOf(seen, trouble).some(
    (each) => each.state && each.endedAt <= trouble.at && overBy(seen, each, at) + aheadMs > trouble.at,
  );
}

/** Whether the service, on being shown the trouble at `at`, had what it takes to know it for one. */
export function isRecognisable(seen, trouble, at) {
  const { contrast, datedAt, resumes, neverOpens, events = [] } = trouble;
  if (trouble.isOptional) return false;
  if (timesShown(seen, ...events).includes(at)) return !maySeemMended(seen, trouble, at);
  if (at - datedAt < LIFETIME_MS && !(neverOpens && contrast)) return true;
  if (resumes) return knownBy(seen, resumes, at) <= trouble.at;
  if (!contrast) return datedAt === undefined;
  if (datedAt !== undefined && neverOpens && at - historyOf(seen, trouble)[0].at > LIFETIME_MS) return false;
  // The earlier state is the only sign that anything changed, and the provider no longer has it.
  const isKept = (shownAt) => shownAt < trouble.at && !isLost(seen, shownAt, at, [tableOf(trouble)]);
  const hasLostAlerts = seen.recoveries.some(
    (each) => each.table === "alerts" && each.at >= trouble.at && each.at <= at,
  );
  return !hasLostAlerts && timesShown(seen, contrast).some(isKept);
}

/** By when the service had an alert for the trouble, which it had not lost by `until`. */
export function knownBy(seen, trouble, until) {
  const sightings = sightingsOf(seen, trouble).filter((at) => at <= until);
  const isRecognised = (at) => firstKept(seen, [at], 0, until) === at && isRecognisable(seen, trouble, at);
  return digestedBy(seen, sightings.find(isRecognised) ?? Infinity);
}

/** By when a break that webhooks told of could no longer stand on their word. */
function disprovedBy(seen, trouble, until) {
  const heardAt = timesShown(seen, ...(trouble.events ?? [])).at(-1);
  if (heardAt === undefined) return 0;
  // A webhook gives its time in whole seconds.
  const mends = trouble.endedAt - trouble.at >= 1000 ? timesShown(seen, trouble.endEvent) : [];
  const wasRead = firstKept(seen, timesShown(seen, trouble.state), trouble.at, until) < trouble.endedAt;
  const reads = wasRead && clockDoubtMs(seen) === 0 ? timesShown(seen, trouble.endState) : [];
  // A restore puts back the webhooks that came after its backup.
  const lastHeardAt = Math.max(heardAt, ...seen.recoveries.map(({ at }) => at).filter((at) => at <= until));
  const proofs = [mends, reads].map((times) => firstKept(seen, times, trouble.endedAt, until));
  return digestedBy(seen, Math.min(...proofs, lastHeardAt + HEARSAY_MS + clockDoubtMs(seen)));
}

/** By when the service knew that the trouble was over, and had not lost that by `until`. */
export function overBy(seen, trouble, until) {
  const { state, endState, endedAt, events } = trouble;
  if (events && !state) return disprovedBy(seen, trouble, until);
  // An archived shop may be in no list, so one that the service has never seen, or has lost, stays unknown.
  const isShopKept = (at) => !isLost(seen, at, until, ["locations"]);
  const isArchived = historyOf(seen, { kind: "profile_changes", subject: "archived", shop: trouble.shop }).length > 0;
  if (isArchived && !timesShown(seen, seen.shops.get(trouble.shop).state).some(isShopKept)) return Infinity;
  const read = digestedBy(seen, firstKept(seen, timesShown(seen, endState), endedAt, until));
  const lastDoubt = Math.max(endedAt, ...seen.recoveries.map(({ at }) => at).filter((at) => at <= until));
  return Math.max(Math.min(read, sweptBy(seen, lastDoubt)), disprovedBy(seen, trouble, until));
}

/** The earliest time at which the trouble's alert may close by itself. */
export function expiresFrom(seen, trouble) {
  // A listing that was never read with its account shows no loss of one.
  const lacksContrast = trouble.contrast && !timesShown(seen, trouble.contrast).some((at) => at <= trouble.at);
  if (trouble.events && (!trouble.state || lacksContrast)) return trouble.at + HEARSAY_MS - DAY;
  if (!EXPIRING.includes(trouble.kind)) return Infinity;
  const [first] = historyOf(seen, trouble);
  return (first.contrast ? first.at : (first.datedAt ?? first.at)) + LIFETIME_MS;
}

export const dismissalsOf = (seen, about, until) =>
  seen.dismissals.filter((each) => isAbout(about)(each) && each.at <= until);

/** Whether the service knew by `until` that, after this time, the trouble got worse, or came back once it was mended. */
function mustHaveReturned(seen, about, after, until) {
  return historyOf(seen, about, until).some((trouble, index, history) => {
    const earlier = history.slice(0, index);
    const isWorse = trouble.badness.some((value, place) => earlier.every(({ badness }) => value > badness[place]));
    const wasMended = earlier.every((each) => overBy(seen, each, until) <= trouble.at);
    return trouble.at > after && (isWorse || wasMended) && knownBy(seen, trouble, until) <= until;
  });
}

/** Whether its alert may have been dismissed at some time in this span. A restore can undo a reopening. */
export function mayBeDismissed(seen, about, from, until = from) {
  const hasEnded = ({ at, reopenedAt }) =>
    (reopenedAt < from && !isLost(seen, reopenedAt, until, [])) || mustHaveReturned(seen, about, at, from);
  return !dismissalsOf(seen, about, until).every(hasEnded);
}

/** Whether it was dismissed, and the service can have learnt nothing since that would open it. */
export function mustBeDismissed(seen, about, until) {
  const kinds = REVIEW_KINDS.includes(about.kind) ? REVIEW_KINDS : [about.kind];
  return dismissalsOf(seen, about, until).some(({ at, reopenedAt }) => {
    if (at === until || reopenedAt <= until || isLost(seen, at, until, ["alerts", "locations", tableOf(about)]))
      return false;
    // An alert that was there to dismiss is proof that the service knew of its only trouble.
    const isProved = (each) =>
      dismissalsOf(seen, each, at).at(-1)?.at === at && historyOf(seen, each, at).every((only) => only === each);
    const isNoWorse = (each) => each.resumes?.endedAt === each.at && !each.maySeemAnswered;
    const isCovered = (each) => isProved(each) || isNoWorse(each) || knownBy(seen, each, at) <= at;
    const troubles = kinds.flatMap((kind) => historyOf(seen, { ...about, kind }, until));
    return troubles.every((each) => isCovered(each) || overBy(seen, each, at) <= at);
  });
}

export function mustBeOpen(seen, trouble, at) {
  const lasts = !trouble.neverOpens && at < Math.min(trouble.endedAt, expiresFrom(seen, trouble));
  return lasts && knownBy(seen, trouble, at) <= at && !mayBeDismissed(seen, trouble, at);
}

export function mayBeOpen(seen, trouble, at) {
  if (trouble.neverOpens || trouble.at > at || overBy(seen, trouble, at) <= at) return false;
  if (mustBeDismissed(seen, trouble, at)) return false;
  const expires = EXPIRING.includes(trouble.kind);
  return !expires || at < digestedBy(seen, knownBy(seen, trouble, at) + LIFETIME_MS + 2 * DAY);
}

/** How long after its alert closes a trouble can come back and be the same alert. */
const returnMs = ({ kind }) => (tableOf({ kind }) === "reviews" ? 30 * DAY : DAY);
/** The least that it can be. */
const sureReturnMs = (earlier) => (earlier.wasRaised ? DAY : returnMs(earlier));

/** The trouble, and the earlier ones that may share its alert, newest first. */
export function sharingAlert(seen, trouble) {
  const sharing = [trouble];
  if (trouble.kind === "profile_changes") return sharing;
  const history = historyOf(seen, trouble, trouble.at);
  // The loop also visits what it adds, as a long break can join two that are far apart.
  for (const { at } of sharing) {
    const isNear = (each) => overBy(seen, each, at) + returnMs(trouble) + clockDoubtMs(seen) > at;
    sharing.push(...history.filter((each) => !sharing.includes(each) && isNear(each)));
  }
  return sharing.sort((a, b) => b.at - a.at);
}

/** Whether the trouble may have got an alert of its own by `until`, as all before it had long been over. */
export function mayBeginAlert(seen, trouble, until) {
  const closedBy = Math.min(until, knownBy(seen, trouble, until)) + clockDoubtMs(seen);
  const earlier = historyOf(seen, trouble).filter(({ at }) => at < trouble.at);
  return earlier.every((each) => Math.min(each.endedAt, expiresFrom(seen, each)) + sureReturnMs(each) < closedBy);
}

/** False if the service must take it, by `until`, for an alert that it already has and that is no worse. */
export function mayBeNews(seen, trouble, until) {
  if (trouble.kind === "profile_changes") return true;
  const learntBy = Math.min(until, knownBy(seen, trouble, until));
  const isRemembered = (earlier) => {
    const closesFrom = Math.min(earlier.neverOpens ? earlier.at : earlier.endedAt, expiresFrom(seen, earlier));
    const forMs = earlier.kind === "removed_reviews" ? DAY : sureReturnMs(earlier);
    return learntBy < Math.min(closesFrom + forMs - clockDoubtMs(seen), expiresFrom(seen, earlier));
  };
  const history = historyOf(seen, trouble);
  return !history
    .slice(0, history.indexOf(trouble))
    .some((each) => isAsBadAs(each, trouble) && isRemembered(each) && knownBy(seen, each, until) <= trouble.at);
}

/** Whether the first reads of a new database or shop, or new rules, may have been the ones to find it. */
export function mayBeHistory(seen, trouble, until) {
  if (trouble.isFoundByRules) return true;
  const isKept = (at) => at <= until && !isLost(seen, at, until, []);
  const knownAt = timesShown(seen, seen.shops.get(trouble.shop).state).find(isKept) ?? until;
  return trouble.at < digestedBy(seen, knownAt) || (trouble.resumes && mayBeHistory(seen, trouble.resumes, until));
}
