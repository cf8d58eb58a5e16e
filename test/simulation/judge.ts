// Judges a run by what happened at the provider and what the destinations received. It imports nothing from the service.
//
// Each check yields its complaints: `says`, and the `subject` whose story up to `at` would explain it.

import {
  afterCalm,
  clockDoubtMs,
  DAY,
  HOUR,
  isInHours,
  localTime,
  MINUTE,
  termsAt,
  wallAt,
  whenClockReached,
} from "./calendar.ts";
import { mailboxOf } from "./messages.ts";

/** A list waits up to five minutes for the one before it, and a destination that was down is tried once a minute. */
const PROMPT_MS = 15 * MINUTE;
/** A list of history waits up to an hour for the first reads to end. */
const HISTORY_MS = HOUR + PROMPT_MS;
/** Thirty days, less one so that no step of the clock decides a case. */
const LIFETIME_MS = 29 * DAY;

const CLOSES_AT_ONCE = ["removed_reviews", "profile_changes"];
const EXPIRES = ["bad_reviews", "refused_posts"];
/** The tables of the mirror that salvages damage, and the kinds whose records they hold. */
const TABLE_OF = { bad_reviews: "reviews", removed_reviews: "reviews", profile_changes: "locations" };

export const stamp = (at) => new Date(at).toISOString().slice(5, 19).replace("T", " ");
const isAbout = (a) => (b) => a.kind === b.kind && a.subject === b.subject;
const isTaken = ({ status }) => status === 200;

function ownsShop(seen, { locations }, shop) {
  const { storeId } = seen.shops.get(shop);
  return !locations || locations.some((each) => (each.endsWith("*") ? storeId[0] === each[0] : storeId === each));
}

function takes(seen, terms, { kind, shops }) {
  return terms.alerts.includes(kind) && shops.some((shop) => ownsShop(seen, terms, shop));
}

// What the service can be held to know

/** Whether what the service learnt at `at` was lost by `until`, to a restore or with a damaged page of these tables. */
function isLost(seen, at, until, tables) {
  const lostIt = ({ backupAt, table }) => (table ? tables.includes(table) : backupAt <= at);
  return seen.kills.includes(at) || seen.recoveries.some((each) => each.at >= at && each.at <= until && lostIt(each));
}

/** The times at which a read showed a state, less those that the service had lost again by `until`. */
function sightings(seen, state, until, tables) {
  return (seen.shown.get(state) ?? []).filter((at) => at <= until && !isLost(seen, at, until, tables));
}

/** Whether the service, on seeing the trouble at `at`, had what it takes to know it for one. */
function isRecognisable(seen, trouble, at) {
  const { kind, contrast, datedAt } = trouble;
  if (at - datedAt < LIFETIME_MS) return true;
  if (!contrast) return datedAt === undefined;
  // An old review that comes back is known only by the alerts that it had.
  if (trouble.resumes && seen.recoveries.some((each) => each.table === "alerts" && each.at >= trouble.resumes))
    return false;
  // The earlier state is the only sign that anything changed, and the provider no longer has it.
  const earlier = sightings(seen, contrast.state, at, [TABLE_OF[kind] ?? "listings"]);
  return earlier.some((shownAt) => shownAt >= contrast.from && shownAt < (trouble.resumes ?? trouble.at));
}

/** Whether the first reads of a new database or shop may have been the ones to find it. */
function mayBeHistory(seen, trouble, until) {
  return trouble.shops.some((shop) => {
    const [knownAt = until] = sightings(seen, seen.shops.get(shop).state, until, []);
    return (trouble.resumes ?? trouble.at) < afterCalm(seen, knownAt, PROMPT_MS, ["provider"]);
  });
}

/** By when the reader had to be told of a trouble that a read showed at `shownAt`. Infinity if it need not be. */
function deadlineFor(seen, reader, trouble, shownAt, mailbox) {
  const terms = termsAt(reader, shownAt);
  if (!takes(seen, terms, trouble) || shownAt <= reader.terms[0].from) return Infinity;
  if (!isRecognisable(seen, trouble, shownAt)) return Infinity;

  // A reader that names store ids waits until the shop is known.
  const shop = seen.shops.get(trouble.shops.find((each) => ownsShop(seen, terms, each)));
  const isKept = (at) => !isLost(seen, at, Math.max(at, shownAt), ["locations"]);
  const knownAt = terms.locations ? ((seen.shown.get(shop.state) ?? []).find(isKept) ?? Infinity) : 0;

  const isHistory = mayBeHistory(seen, trouble, shownAt);
  const isNewToReader = reader.terms.some(({ from }) => from >= (trouble.resumes ?? trouble.at) && from <= shownAt);
  // A program gets no history.
  if (reader.type === "http" && (isHistory || isNewToReader)) return Infinity;
  const waitMs = terms.only_after ? terms.only_after * HOUR + clockDoubtMs(seen) : 0;
  const from = Math.max(shownAt + waitMs, knownAt);
  const isListed = isHistory || isNewToReader;
  const deadline = afterCalm(seen, from, isListed ? HISTORY_MS : PROMPT_MS, [reader.name, "provider"], (at) =>
    isInHours(seen, reader, at),
  );

  // Later sightings have deadlines of their own, under the new terms or in the recovered database.
  if (reader.terms.some((each) => each.from >= shownAt && each.from <= deadline)) return Infinity;
  if (isLost(seen, shownAt, deadline, ["alerts", "tellings", "locations", TABLE_OF[trouble.kind]])) return Infinity;

  // With the page goes the only note of who was owed what. What is open is offered again, and what has closed is not.
  const hasLostTellings = seen.recoveries.some(
    ({ at, table }) => table === "tellings" && at >= trouble.at && at <= deadline,
  );
  const hasDied = mailbox.items.some((item) => isAbout(trouble)(item) && item.status === 400);
  if (hasDied && reader.type === "http") return Infinity;
  const expiresAt = EXPIRES.includes(trouble.kind) ? (trouble.resumes ?? trouble.at) + LIFETIME_MS : Infinity;
  const isStillOpen = !CLOSES_AT_ONCE.includes(trouble.kind) && Math.min(trouble.endedAt, expiresAt) > deadline;
  return isStillOpen || !(isListed || terms.only_after || hasDied || hasLostTellings) ? deadline : Infinity;
}

/** A review that comes and goes within a day is told of once. */
function isRemovedAgain(seen, trouble) {
  const isJustBefore = ({ at, endedAt }) => at < trouble.at && trouble.at - endedAt < DAY + clockDoubtMs(seen);
  return trouble.kind === "removed_reviews" && seen.troubles.filter(isAbout(trouble)).some(isJustBefore);
}

// The checks

/** 1. Whatever went wrong, and stayed so until a read could see it, reaches each reader that takes it. */
function* everyTroubleIsTold(seen, reader, mailbox) {
  for (const trouble of seen.troubles.filter((each) => !isRemovedAgain(seen, each))) {
    const told = mailbox.items.find(
      (item) => isAbout(trouble)(item) && isTaken(item) && item.at >= (trouble.resumes ?? trouble.at),
    );
    // The sweeps must have seen whatever still stands at the end, whether or not they did.
    const shownAts = [...(seen.shown.get(trouble.state) ?? []), seen.allReadBy].filter(
      (at) => at >= trouble.at && at < trouble.endedAt,
    );
    for (const shownAt of shownAts.filter((at) => !(told?.at <= at))) {
      const deadline = deadlineFor(seen, reader, trouble, shownAt, mailbox);
      const mayBeCounted = mailbox.cutAts.some((at) => at >= trouble.at && at <= deadline);
      if (deadline === Infinity || told?.at <= deadline || mayBeCounted) continue;
      const says = `was ${told ? `told only at ${stamp(told.at)}` : "never told"} that ${trouble.what} (${trouble.kind})`;
      yield {
        subject: trouble.subject,
        at: deadline,
        says: `${says}: it could be seen at ${stamp(shownAt)}, and was due by ${stamp(deadline)}`,
      };
      break;
    }
  }
}

/** 2. Nobody hears of what did not happen, of a shop or a kind that is not theirs, too early, or outside their hours. */
function* onlyWhatIsTheirs(seen, reader, mailbox) {
  for (const item of mailbox.items.filter(isTaken)) {
    const { at, subject, shops, title } = item;
    const complaint = (why) => ({ subject, at, says: `got "${title}" at ${stamp(at)}, ${why}` });
    const trouble = seen.troubles.find((each) => isAbout(item)(each) && each.at <= at);
    const terms = termsAt(reader, at);
    // What has been queued for a program is sent, whatever its settings become.
    const candidates =
      reader.type === "http" ? reader.terms.filter(({ from }) => from <= at).map((each) => each.terms) : [terms];
    const isTheirs = (each) => takes(seen, each, trouble) && shops.every((shop) => ownsShop(seen, each, shop));
    if (!trouble) yield complaint(`which tells of nothing that happened: ${JSON.stringify(item.text)}`);
    else if (!candidates.some(isTheirs)) yield complaint("which is not theirs");
    else if (!isInHours(seen, reader, at)) yield complaint("outside their hours");
    else if (!item.isReminder && at < trouble.at + (terms.only_after ?? 0) * HOUR - clockDoubtMs(seen))
      yield complaint("sooner than only_after allows");
  }
}

/** No part of anything that a person gets names another's shop, be it a report, its HTML or its attachment. */
function* noOtherShopIsNamed(seen, reader) {
  if (reader.type === "http") return;
  for (const { at, text, otherParts } of seen.attempts.filter((attempt) => attempt.reader === reader.name)) {
    const terms = termsAt(reader, at);
    const [title] = text.split("\n");
    const other = [...seen.shops].find(
      ([id, { name }]) => !ownsShop(seen, terms, id) && (text + otherParts).includes(name),
    );
    if (other || terms.isTakenOff)
      yield {
        subject: title,
        at,
        says: `got "${title}" at ${stamp(at)}, ${other ? `which names ${other[1].name}` : "when off the sheet"}`,
      };
  }
}

/** Whether the service may have lost its note of sending something at `at`, by the time `until`. */
function mayRepeat(seen, at, until) {
  return isLost(seen, at, until, ["alerts", "tellings"]);
}

/** 3. Nobody is told twice, but for a reminder, a kill during the send, or a restore. Nor is anyone reminded twice. */
function* nobodyIsToldTwice(seen, reader, mailbox) {
  const taken = mailbox.items.filter((item) => isTaken(item) && item.subject);
  for (const [index, item] of taken.entries()) {
    const { at, subject, isReminder } = item;
    const earlier = taken.slice(0, index).filter(isAbout(item));
    const times = earlier.filter((each) => each.isReminder === isReminder && !mayRepeat(seen, each.at, at)).length;
    const troubles = seen.troubles.filter((each) => isAbout(item)(each) && each.at <= at && !each.resumes);
    // Only its timestamp shows that a webhook is older than the mend that a read has found. A slow clock hides that.
    const doubtful = troubles.filter(
      ({ endedAt }) => subject === "connection" && endedAt <= at && wallAt(seen, endedAt) < endedAt,
    );
    if (times > 0 && times >= troubles.length + doubtful.length)
      yield { subject, at, says: `was ${isReminder ? "reminded" : "told"} again at ${stamp(at)} (${item.kind})` };
    const waitsMs = reader.terms.map(({ terms }) => (terms.remind_after ?? Infinity) * HOUR - clockDoubtMs(seen));
    const toldAt = Math.min(earlier[0]?.at ?? Infinity, ...mailbox.cutAts.filter((cutAt) => cutAt >= troubles[0]?.at));
    if (isReminder && !(at - toldAt >= Math.min(...waitsMs)))
      yield { subject, at, says: `was reminded at ${stamp(at)}, before a reminder was due` };
  }
}

/** A reader with `remind_after` is reminded of what stays open. */
function* remindersCome(seen, reader, mailbox) {
  const { from, terms } = reader.terms.at(-1);
  if (!terms.remind_after) return;
  for (const trouble of seen.troubles.filter(
    ({ kind, endedAt }) => endedAt === Infinity && !CLOSES_AT_ONCE.includes(kind),
  )) {
    const items = mailbox.items.filter((item) => isAbout(trouble)(item) && item.at >= (trouble.resumes ?? trouble.at));
    const told = items.findLast(isTaken);
    if (!told || told.at < from || items.some(({ isReminder }) => isReminder)) continue;
    const dueAt = Math.max(
      told.at + terms.remind_after * HOUR + clockDoubtMs(seen),
      trouble.resumes ? seen.allReadBy : 0,
    );
    const deadline = afterCalm(seen, dueAt, PROMPT_MS, [reader.name], (at) => isInHours(seen, reader, at));
    const mayHaveExpired = deadline - (trouble.resumes ?? trouble.at) > LIFETIME_MS;
    if (!mayHaveExpired && !isLost(seen, told.at, deadline, ["alerts", "tellings", TABLE_OF[trouble.kind]]))
      yield {
        subject: trouble.subject,
        at: deadline,
        says: `was not reminded by ${stamp(deadline)} that ${trouble.what}`,
      };
  }
}

/** Ten minutes have room for five alerts by themselves and two lists. History and the rest of a long list are extra. */
function* nobodyIsFlooded(seen, reader, mailbox) {
  if (reader.type === "http") return;
  const counted = mailbox.items.filter((item) => isTaken(item) && !/^(Continued|Still open)/.test(item.title));
  const times = [...new Set(counted.map(({ at }) => at))];
  for (const at of times) {
    const lately = times.filter((each) => each <= at && at - each < 10 * MINUTE && !mayRepeat(seen, each, at));
    if (lately.length > 7) return yield { says: `got ${lately.length} messages in the ten minutes to ${stamp(at)}` };
  }
}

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

/** 4. Each tick of a report is served once, with the same exceptions. One run serves all that passed during a stop. */
function* eachTickIsServedOnce(seen, reader, mailbox) {
  for (const report of seen.reports.filter(({ to }) => to.includes(reader.name))) {
    const subject = report.name;
    const ticks = ticksOf(seen, report);
    const attempts = mailbox.reports.filter(({ name }) => name === subject);
    for (const tick of ticks) {
      const dueAt = whenClockReached(seen, tick);
      const deadline = afterCalm(seen, dueAt, PROMPT_MS, [reader.name]);
      // A report that its reader refuses for good is dead, and one on a damaged page is gone.
      const isServed = attempts.some(
        ({ ranAt, at, status }) => ranAt >= tick && at <= deadline && [200, 400].includes(status),
      );
      const isGone = seen.recoveries.some(({ at, table }) => table === "deliveries" && at >= dueAt && at <= deadline);
      const isOff = reader.terms.some(
        ({ from, terms }, index) => terms.isTakenOff && from <= deadline && !(reader.terms[index + 1]?.from < dueAt),
      );
      if (!isServed && !isGone && !isOff && deadline < Infinity)
        yield { subject, says: `had no report for ${stamp(tick)} by ${stamp(deadline)}` };
    }
    const runs = attempts.filter(isTaken).map((run) => ({ ...run, tick: ticks.findLast((tick) => tick <= run.ranAt) }));
    for (const [index, { at, tick }] of runs.entries()) {
      const isRepeat = runs.slice(0, index).some((each) => each.tick === tick && !isLost(seen, each.at, at, []));
      if (!tick || isRepeat) yield { subject, says: `got a report at ${stamp(at)} that no tick was waiting for` };
    }
  }
}

const READER_CHECKS = [
  everyTroubleIsTold,
  onlyWhatIsTheirs,
  noOtherShopIsNamed,
  nobodyIsToldTwice,
  remindersCome,
  nobodyIsFlooded,
  eachTickIsServedOnce,
];

export function judge(seen) {
  const ofReaders = [...seen.readers.values()].flatMap((reader) => {
    const mailbox = mailboxOf(reader, seen);
    const complaints = READER_CHECKS.flatMap((check) => [...check(seen, reader, mailbox)]);
    return complaints.map((complaint) => ({ ...complaint, reader: reader.name }));
  });
  return [
    ...ofReaders,
    // 5. The mirror ends equal to the provider.
    ...seen.wrongInMirror.map((line) => ({
      says: `in the mirror, ${line}`,
      subject: seen.subjects.get(line.split(" ")[1]),
    })),
    ...seen.errors.map(({ at, text }) => ({ says: `at ${stamp(at)} the service logged an error: ${text}` })),
  ];
}
