// Judges a run by what happened at the provider and what the destinations received. It imports nothing from the service.
//
// It requires that, apart from what docs/architecture.md says is not guaranteed:
//
// 1. Each trouble that the service could see, each worsening and each reminder reaches its readers within 15 minutes of
//    the way being clear. No refusal loses a mail. What waits for a mirror that is behind has two hours more.
// 2. Nobody hears of a shop or kind that is not theirs, or gets an alert before `only_after` or outside their hours.
// 3. Each message names its shop, gives today's stars and reason, and says if the alert has closed. A reminder is of
//    something that is still open, and so not dismissed.
// 4. Nobody is flooded, or told twice of what is no worse. Each scheduled report is sent once.
// 5. Once a sweep must be an hour overdue, no reminder, late telling, list or report goes without the age of its data.
// 6. Those who have every shop, and no others, hear of a refused key and of a bad review that no reader takes.
// 7. In the end, `open_alerts` holds what is wrong and not dismissed, the mirror equals the provider, and no error was
//    logged but for a refused key.
//
// Each check yields its complaints: `says`, and the `subject` whose story up to `at` would explain it.

import { MARKER, subjectOfAlert } from "./business.ts";
import { clockDoubtMs, HOUR, isInHours, MINUTE, stamp } from "./calendar.ts";
import {
  dismissalsOf,
  hasRecovered,
  historyOf,
  isAbout,
  isLost,
  knownBy,
  mayBeDismissed,
  mayBeginAlert,
  mayBeHistory,
  mayBeNews,
  mayBeOpen,
  mustBeOpen,
} from "./knowledge.ts";
import { mailboxOf, shopsNamedIn, starsIn } from "./messages.ts";
import { everyTroubleIsTold, remindersCome } from "./owed.ts";
import { eachTickIsServedOnce } from "./reports.ts";
import { aRefusedKeyIsTold, oldDataGivesItsAge, problemsAreToldSparingly, untakenReviewsAreTold } from "./silence.ts";
import { FILTERS, hasEveryShop, hasShop, isUntaken, rowHasKind, rowsFor, settingsBetween, termsAt } from "./terms.ts";

const isTaken = ({ status }) => status === 200;
const isSure = ({ isUnsure }) => !isUnsure;
const alertsIn = (mailbox) => mailbox.items.filter((item) => isTaken(item) && item.kind !== "routine");
const termsUntil = (reader, at) => reader.terms.filter(({ from }) => from <= at).map(({ terms }) => terms);

/** Makes a check of each alert that was sent, from a function that says what is wrong with one. */
function eachAlert(faultOf) {
  return function* (seen, reader, mailbox) {
    for (const item of alertsIn(mailbox).filter(isSure)) {
      const fault = faultOf(seen, reader, item, historyOf(seen, item, item.at));
      const { subject, at, title, text } = item;
      if (fault) yield { subject, at, says: `got "${title}" at ${stamp(at)}, ${fault}: ${JSON.stringify(text)}` };
    }
  };
}

/** Whether the service may have been without the shop's own record, or its listings. */
const mayLackShop = (seen, trouble, at) => mayBeHistory(seen, trouble, at) || hasRecovered(seen, 0, at);

/** A bad review that no reader takes falls to those who have every shop. */
function mayFallTo(seen, reader, item, troubles) {
  const isLeft = (at) =>
    troubles.some(
      (each) => isUntaken(seen, each, at, ({ must }) => must(each, troubles[0])) || mayLackShop(seen, each, at),
    );
  const times = settingsBetween(seen, troubles[0].at, item.at);
  return item.kind === "bad_reviews" && times.some((at) => hasEveryShop(seen, reader, at) && isLeft(at));
}

/** Nobody hears of what did not happen, of a shop or a kind that is not theirs, or outside their hours. */
const onlyWhatIsTheirs = eachAlert((seen, reader, item, troubles) => {
  if (troubles.length === 0) return "which tells of nothing that happened at that shop";
  // What has been queued for an app is sent, whatever its settings become. A filter is tried once, and not at the send.
  const had = termsUntil(reader, item.at);
  const passes = ({ filter }) => !filter || troubles.some(FILTERS[filter].may);
  const takes = (terms) => rowsFor(seen, reader, terms, item).length > 0;
  const isTheirs = (reader.type === "http" ? had : had.slice(-1)).some(takes) && had.some(passes);
  if (!isTheirs && !mayFallTo(seen, reader, item, troubles)) return "which is not theirs";
  return !isInHours(seen, reader, item.at) && "outside their hours";
});

/** A reminder, a telling under `only_after` and a list of history are of what is still open. None comes too early. */
const onlyWhatIsDue = eachAlert((seen, reader, item, troubles) => {
  const [first] = troubles;
  if (!first || reader.type === "http") return false;
  const waitMs = (rowsFor(seen, reader, termsAt(reader, item.at), item)[0]?.only_after ?? 0) * HOUR;
  const mustStand = item.isReminder || item.isHistory || waitMs > 0;
  if (mustStand && !troubles.some((each) => mayBeOpen(seen, each, item.at))) return "which was no longer open";
  const mayBeAsOldAsReview = !first.contrast || mayLackShop(seen, first, item.at);
  const openedFrom = (mayBeAsOldAsReview && first.datedAt) || first.at;
  return !item.isReminder && item.at < openedFrom + waitMs - clockDoubtMs(seen) && "sooner than only_after allows";
});

/** The troubles that the service may take for the latest state. */
function mayBeLatest(seen, troubles, at) {
  const known = troubles.findLastIndex((each) => knownBy(seen, each, at) <= at);
  return troubles.slice(Math.max(0, known));
}

/** A break is told with the worst cause that stands, and with no reason but its own shop's. */
function faultInBreak(seen, { level, text, namedShops, saysClosed, at }, troubles) {
  if (namedShops.length === 0) return false;
  if (text.match(MARKER)?.some((marker) => !troubles.some(({ reason }) => reason === marker)))
    return "which gives another shop's reason";
  if (troubles.some((each) => each.badness[0] > level && mustBeOpen(seen, each, at))) return "when worse was known";
  const isTrue = (each) => each.badness[0] === level && (saysClosed || mayBeOpen(seen, each, at));
  return !troubles.some(isTrue) && "which gives a cause that did not stand";
}

function faultInMessage(seen, item, troubles) {
  const { at, kind, stars, text, saysClosed } = item;
  if (item.namedShops.length === 0 && !mayLackShop(seen, troubles[0], at)) return "which does not say which shop";
  if (saysClosed && troubles.some((each) => mustBeOpen(seen, each, at))) return "which calls an open alert closed";
  if (item.saysDismissed && !mayBeDismissed(seen, item, at)) return "which calls it dismissed";
  if (kind === "flagged_reviews" && !troubles.some(({ words }) => words.includes(item.word)))
    return "which mentions the wrong word";
  const canClose = kind !== "removed_reviews" && kind !== "profile_changes";
  if (canClose && !saysClosed && !troubles.some((each) => mayBeOpen(seen, each, at)))
    return "which does not say that it has closed";
  if (item.subject === "connection") return faultInBreak(seen, item, troubles);
  const latest = mayBeLatest(seen, troubles, at);
  if (latest.some(({ wasRaised, endedAt }) => wasRaised && endedAt <= at)) return false;
  if (!latest.some((each) => each.stars === undefined || each.stars === stars)) return "which gives the wrong stars";
  return !latest.some(({ reason = "" }) => text.includes(reason)) && "which gives the wrong words or reason";
}

/** A message names the shop, gives today's stars and words or reason, and says whether the alert has closed. */
const eachMessageIsTrue = eachAlert((seen, reader, item, troubles) => {
  if (troubles.length === 0 || reader.type === "http") return false;
  // A message that has waited long may be of an alert that closed before another opened about the same thing.
  const isOfEarlierAlert = (trouble, index) =>
    index > 0 && mayBeginAlert(seen, trouble, item.at) && !faultInMessage(seen, item, troubles.slice(0, index));
  return !(item.saysClosed && troubles.some(isOfEarlierAlert)) && faultInMessage(seen, item, troubles);
});

/** No part of anything that a reader gets names another's shop, be it a report, its HTML or its attachment. */
function* noOtherShopIsNamed(seen, reader) {
  if (reader.type === "http") return;
  for (const { at, text, otherParts } of seen.attempts.filter((attempt) => attempt.reader === reader.name)) {
    const terms = termsAt(reader, at);
    const [title] = text.split("\n");
    const other = shopsNamedIn(`${text}\n${otherParts}`, seen).find((shop) => !hasShop(seen, terms, shop));
    const fault = other ? `which names ${seen.shops.get(other).word}` : terms.rows.length === 0 && "when off the sheet";
    if (fault) yield { subject: title, at, says: `got "${title}" at ${stamp(at)}, ${fault}` };
  }
}

/** Routine changes go only to a reader with no `alerts` key. */
function* routineIsAskedFor(_seen, reader, mailbox) {
  for (const { at, title } of mailbox.items.filter((item) => isTaken(item) && item.kind === "routine"))
    if (!termsUntil(reader, at).some(({ rows }) => rows.some((row) => rowHasKind(reader, row, "routine"))))
      yield { at, says: `got "${title}" at ${stamp(at)}, which is no alert` };
}

/** Whether the service may have lost its note of sending something at `at`, or lists what is open, by `until`. */
const mayRepeat = (seen, at, until) => isLost(seen, at, until, []) || hasRecovered(seen, at, until);

/** Nobody is told again unless it got worse, or returned after they heard that it was over. A kill or a recovery excuses it. */
function* nobodyIsToldTwice(seen, reader, mailbox) {
  // What an app gets of a whole account may be owed for any one of its shops.
  const isCounted = ({ namedShops, isOfWholeAccount }) =>
    reader.type !== "http" || (namedShops.length > 0 && !isOfWholeAccount);
  const taken = alertsIn(mailbox).filter((item) => item.subject && isCounted(item));
  for (const [index, item] of taken.entries()) {
    if (item.isUnsure) continue;
    const { at, subject, isReminder } = item;
    const earlier = taken.slice(0, index).filter(isAbout(item));
    const times = earlier.filter(
      (each) => isSure(each) && each.isReminder === isReminder && !mayRepeat(seen, each.at, at),
    ).length;
    const troubles = historyOf(seen, item, at);
    const news = troubles.filter((each) => mayBeNews(seen, each, at)).length;
    const reopenings = dismissalsOf(seen, item, at).filter(({ reopenedAt }) => reopenedAt <= at).length;
    const returns = Math.min(
      troubles.length - news + reopenings,
      earlier.filter(({ saysClosed }) => saysClosed).length,
    );
    if (times > 0 && times >= news + returns)
      yield { subject, at, says: `was ${isReminder ? "reminded" : "told"} again at ${stamp(at)} (${item.kind})` };
    if (!isReminder) continue;
    // A row that names store ids cannot take a shop that is not known, and then a later row applies.
    const mayBeAnyRow = troubles.some((each) => mayLackShop(seen, each, at));
    const rows = termsUntil(reader, at).flatMap((terms) =>
      mayBeAnyRow ? terms.rows : rowsFor(seen, reader, terms, item),
    );
    const waitMs = Math.min(...rows.map((row) => row.remind_after ?? Infinity)) * HOUR - clockDoubtMs(seen);
    const cutAts = mailbox.cuts.map((cut) => cut.at).filter((cutAt) => cutAt >= troubles[0]?.at);
    if (!(at - Math.min(earlier[0]?.at ?? Infinity, ...cutAts) >= waitMs))
      yield { subject, at, says: `was reminded at ${stamp(at)}, before a reminder was due` };
  }
}

/** An app gets each change or event once, and nothing that the service had an alert for before the app was added. */
function* appsGetOnlyNews(seen, reader, mailbox) {
  if (reader.type !== "http") return;
  const taken = alertsIn(mailbox);
  const addedAt = reader.terms[0].from;
  for (const item of taken) {
    const { at, subject, title, text } = item;
    const isCopy = (each) => each.attempt !== item.attempt && each.at <= at && each.text === text;
    const troubles = seen.troubles.filter((each) => each.subject === subject && each.at <= at);
    const isOld = troubles.every((each) => knownBy(seen, each, at) <= addedAt);
    if (isOld || taken.slice(0, taken.indexOf(item)).some((each) => isCopy(each) && !mayRepeat(seen, each.at, at)))
      yield { subject, at, says: `got ${title} at ${stamp(at)}, which was no news` };
  }
}

/** A post that is refused at several of a reader's shops makes one message. */
function* oneCauseMakesOneMessage(seen, reader, mailbox) {
  const posts = alertsIn(mailbox).filter(({ kind, isReminder }) => kind === "refused_posts" && !isReminder);
  for (const item of posts) {
    const { at, subject } = item;
    const first = posts.find((each) => each.subject === subject);
    const [trouble] = historyOf(seen, item, at);
    if (first.attempt === item.attempt || first.shop === item.shop || first.isList || !trouble) continue;
    const terms = termsAt(reader, trouble.at);
    const [one, other] = [first, item].map((each) => rowsFor(seen, reader, terms, each)[0]);
    const isDueTogether = one && one === other && terms === termsAt(reader, at) && !mayLackShop(seen, trouble, at);
    if (isDueTogether && !mayRepeat(seen, first.at, at))
      yield { subject, at, says: `got a message for each shop, the second at ${stamp(at)}` };
  }
}

/** A review that is bad and flagged from the start makes one message for a reader who takes both alike. */
function* oneReviewMakesOneMessage(seen, reader, mailbox) {
  const tellings = alertsIn(mailbox).filter((item) => isSure(item) && !item.isReminder && item.shop);
  for (const flagged of tellings.filter(({ kind }) => kind === "flagged_reviews")) {
    const bad = tellings.find(isAbout({ ...flagged, kind: "bad_reviews" }));
    if (!bad || bad.attempt === flagged.attempt) continue;
    const [from, at] = [Math.min(bad.at, flagged.at), Math.max(bad.at, flagged.at)];
    const troubles = [bad, flagged].flatMap((each) => historyOf(seen, each, at));
    if (troubles.length !== 2 || troubles[0].at !== troubles[1].at) continue;
    const terms = termsAt(reader, troubles[0].at);
    const [one, other] = [bad, flagged].map((each) => rowsFor(seen, reader, terms, each)[0]);
    const isDueTogether = one && one === other && terms === termsAt(reader, at) && !mayLackShop(seen, troubles[0], at);
    if (isDueTogether && !mayRepeat(seen, from, at))
      yield { subject: bad.subject, at, says: `got a message for each kind, the second at ${stamp(at)}` };
  }
}

/** Ten minutes have room for five alerts by themselves and two lists. History and the rest of a long list are extra. */
function* nobodyIsFlooded(seen, reader, mailbox) {
  if (reader.type === "http") return;
  const counted = alertsIn(mailbox).filter(({ isHistory, isContinued }) => !isHistory && !isContinued);
  const times = [...new Set(counted.map(({ at }) => at))];
  for (const at of times) {
    const lately = times.filter((each) => each <= at && at - each < 10 * MINUTE && !mayRepeat(seen, each, at));
    if (lately.length > 7) return yield { says: `got ${lately.length} messages in the ten minutes to ${stamp(at)}` };
  }
}

/** What is open at the end is what is wrong at the provider, once for each shop, and `open_alerts` describes it truly. */
function* whatIsOpenIsWhatIsWrong(seen) {
  const at = seen.endedAt;
  const alerts = seen.openAlerts.map((row) => ({ ...row, shop: row.location_id, subject: subjectOfAlert(row, seen) }));
  for (const alert of alerts) {
    // An account that is broken, and no longer linked to any shop, has an alert of its own.
    const ofUnlinked = seen.troubles.filter(({ cause, isOptional }) => cause === "account" && isOptional);
    const isOfAccount = alert.shop === null && alert.subject === "connection";
    const troubles = (isOfAccount ? ofUnlinked : historyOf(seen, alert)).filter((each) => mayBeOpen(seen, each, at));
    const isDescribed = ({ kind, stars, reason }) =>
      kind === "failing_listings" ? alert.what.includes(reason) : !stars || starsIn(alert.what) === stars;
    const fault =
      (troubles.length === 0 && "though it is not wrong") ||
      (alerts.find(isAbout(alert)) !== alert && "twice") ||
      (!troubles.some(isDescribed) && "with the wrong stars or reason");
    if (fault) yield { subject: alert.subject, says: `"${alert.what}" is open at ${alert.shop} in the end, ${fault}` };
  }
  for (const trouble of seen.troubles.filter((each) => mustBeOpen(seen, each, at) && !alerts.some(isAbout(each))))
    yield { subject: trouble.subject, says: `no alert is open in the end, though ${trouble.what} at ${trouble.shop}` };
}

const READER_CHECKS = [
  everyTroubleIsTold,
  remindersCome,
  onlyWhatIsTheirs,
  noOtherShopIsNamed,
  routineIsAskedFor,
  onlyWhatIsDue,
  eachMessageIsTrue,
  nobodyIsToldTwice,
  appsGetOnlyNews,
  oneCauseMakesOneMessage,
  oneReviewMakesOneMessage,
  nobodyIsFlooded,
  eachTickIsServedOnce,
  oldDataGivesItsAge,
  problemsAreToldSparingly,
  aRefusedKeyIsTold,
  untakenReviewsAreTold,
];

export function judge(seen) {
  const ofReaders = [...seen.readers.values()].flatMap((reader) => {
    const mailbox = mailboxOf(reader, seen);
    const complaints = READER_CHECKS.flatMap((check) => [...check(seen, reader, mailbox)]);
    return complaints.map((complaint) => ({ ...complaint, reader: reader.name }));
  });
  return [
    ...ofReaders,
    ...whatIsOpenIsWhatIsWrong(seen),
    ...seen.wrongInMirror.map((line) => ({
      says: `in the mirror, ${line}`,
      subject: seen.subjects.get(line.split(" ")[1]),
    })),
    ...seen.errors.map(({ at, text }) => ({ says: `at ${stamp(at)} the service logged an error: ${text}` })),
  ];
}
