// Reads what a destination received as its reader would. No other file of the judge knows how messages are worded.

import { MARKER } from "./business.ts";
import { LEVELS } from "./happenings.ts";
import { REVIEW_KINDS } from "./reviews.ts";
import { hasShop, rowHasKind, termsAt } from "./terms.ts";

// In each of these lists, the first that fits decides.
const KIND_BY_WORDS = [
  [/review removed/i, "removed_reviews"],
  [/refused (the post|a reply)|Reply not published/, "refused_posts"],
  [/mentions "/i, "flagged_reviews"],
  [/bad review|lowered|-star review|★/i, "bad_reviews"],
  [/listing needs attention/, "failing_listings"],
  [/sign(ing)? in|connect|be reached|cannot reach|verification failed/, "broken_connections"],
  [/changed|Archived|Removed from the account/, "profile_changes"],
];
const LEVEL_BY_WORDS = [
  [/disconnected|no longer linked/, LEVELS.disconnected],
  [/sign(ing)? in/, LEVELS.signedOut],
  [/be reached|cannot reach|connection problem/, LEVELS.unreachable],
];
const WORDS = {
  /** Only an alert says when it began. */
  alert: /^(• |Since |Seen |Written )/m,
  row: /^• /m,
  group: /^.+\n• .*\n {2}/,
  reminder: /Reminder/,
  closed: /has since been|a reply already|takes no reply|no longer being watched|no longer has a word/,
  dismissed: /dismissed/,
  mention: /mentions "([^"]+)"/i,
  formerValue: /\(was [^)]*\)/g,
  stars: /(\d)-star|(★+)/,
  archived: /Archived/,
  aboutTheShop: /verification/i,
  cut: /^… and \d+ more/m,
  summary: /^[\d,]+ routine updates/,
  history: /^Still open/,
  continued: /^Continued/,
  openReport: /^What is still open/,
  ranAt: /Ran at (\S+Z)/,
  age: /^This may be out of date:.*\d:\d\d.*\n*/m,
  untaken: /Nobody else is told of bad reviews at this shop\./,
  problem: /^(Problem|Cleared): /,
  refusedKey: /^Problem: key refused/i,
};

const firstFit = (table, text) => table.find(([words]) => words.test(text))?.[1];

export function starsIn(text) {
  const [, digit, drawn] = WORDS.stars.exec(text) ?? [];
  return drawn?.length ?? Number(digit);
}

export function shopsNamedIn(text, { shops }) {
  const isNamed = (id, { word, storeId }) => new RegExp(`\\b(${word}|${storeId}|location ${id})\\b`).test(text);
  return [...shops].filter(([id, shop]) => isNamed(id, shop)).map(([id]) => id);
}

function subjectsIn(text, kind, { subjects }) {
  if (kind === "broken_connections" && !WORDS.aboutTheShop.test(text)) return ["connection"];
  const marked = (text.match(MARKER) ?? []).map((marker) => subjects.get(marker));
  return [...new Set([...marked, ...(WORDS.archived.test(text) ? ["archived"] : [])])];
}

/** A message about several shops may give each its own cause. Then this is the shop's part, and otherwise all of it. */
function partFor(shop, text, seen) {
  const starts = [...seen.shops].map(([id, { word }]) => [
    id,
    Math.max(text.lastIndexOf(word), text.lastIndexOf(`location ${id}`)),
  ]);
  const [, start] = starts.find(([id]) => id === shop);
  const part = text.slice(start, Math.min(...starts.map(([, at]) => (at > start ? at : Infinity))));
  const givesCause = firstFit(LEVEL_BY_WORDS, part) || /^.*: .*refused the post/.test(part);
  return shopsNamedIn(text, seen).length > 1 && givesCause ? part : text;
}

/** A mail has its rows under a line that names their shops, and a chat names them in each row. */
function rowsIn(message) {
  const groups = message
    .split("\n\n")
    .slice(1)
    .filter((group) => WORDS.group.test(group));
  if (groups.length === 0) return message.split(WORDS.row).slice(1);
  return groups.flatMap((group) => {
    const [shops, ...rows] = group.split(WORDS.row);
    return rows.map((row) => shops + row);
  });
}

/** Those of a review's kinds that it had been by this time. */
function kindsOfReview([subject], { troubles }, until) {
  const hasBeen = (kind) => troubles.some((each) => each.subject === subject && each.kind === kind && each.at <= until);
  return REVIEW_KINDS.filter(hasBeen);
}

/** What tells of a flagged review may tell that it is bad too. An item that `isUnsure` pays a debt, and is never a fault. */
function withBadReview(news, seen, at) {
  const isBoth = news.kind === "flagged_reviews" && kindsOfReview(news.subjects, seen, at).includes("bad_reviews");
  return isBoth ? [news, { ...news, kind: "bad_reviews", isUnsure: true }] : [news];
}

function newsInWords(message, seen) {
  const rows = rowsIn(message);
  return (rows.length > 0 ? rows : [message]).map((whole) => {
    const text = whole.replace(WORDS.formerValue, "");
    const kind = WORDS.alert.test(message) ? firstFit(KIND_BY_WORDS, text) : "routine";
    const factsFor = (shop) => {
      const part = shop ? partFor(shop, text, seen) : text;
      return {
        text: part,
        stars: starsIn(part),
        level: firstFit(LEVEL_BY_WORDS, part),
        saysClosed: WORDS.closed.test(part),
        saysDismissed: WORDS.dismissed.test(part),
        // A chat gets a star that cannot make text bold.
        word: WORDS.mention.exec(part)?.[1].replace("∗", "*"),
      };
    };
    const isReminder = WORDS.reminder.test(text);
    const flags = { isReminder, saysUntaken: WORDS.untaken.test(message) };
    return { kind, subjects: subjectsIn(text, kind, seen), shops: shopsNamedIn(text, seen), ...flags, factsFor };
  });
}

/** The kinds that a change or an event shows, each with the text that holds its markers. */
function kindsInPayload({ type, data: { record, previous } }) {
  const [resource, verb] = type.split(".");
  if (resource.startsWith("connect") || record.site?.name === "Google Maps") return [["broken_connections", ""]];
  if (resource !== "location") {
    const kind = { review: "bad_reviews", listing: "failing_listings" }[resource] ?? "refused_posts";
    return [[type === "review.deleted" ? "removed_reviews" : kind, JSON.stringify(record)]];
  }
  const { status, message } = record.googleVerificationStatus ?? {};
  const isNew = (field) => field in (previous ?? {});
  const isSuspended = status === "SUSPENDED";
  // The first status that a shop is seen to have is no change.
  const isAboutGoogle = isNew("googleVerificationStatus") || (isSuspended && !previous);
  return [
    isAboutGoogle && [isSuspended ? "broken_connections" : "profile_changes", `verification ${message}`],
    isNew("phone") && ["profile_changes", record.phone],
    (isNew("archived") || verb === "deleted") && ["profile_changes", "Archived"],
  ].filter(Boolean);
}

/** An app gets the whole change, and so also what that shows of kinds that it does not take. Those are left out. */
function newsInPayload(text, seen, at, takesKind) {
  const payload = JSON.parse(text);
  const { location_id: shop } = payload.data;
  const isOfWholeAccount = payload.type === "connection.reauth_required";
  const common = { factsFor: () => ({ text }), shops: shop ? [String(shop)] : [], isReminder: false, isOfWholeAccount };
  const all = kindsInPayload(payload).flatMap(([kind, words]) => {
    const subjects = subjectsIn(words, kind, seen);
    const kinds = kind === "bad_reviews" ? kindsOfReview(subjects, seen, at) : [];
    // A change does not say which of a review's alerts it shows.
    return (kinds.length > 0 ? kinds : [kind]).map((each) => ({ kind: each, subjects, isUnsure: kinds.length > 1 }));
  });
  const wanted = all.filter(({ kind }) => takesKind(kind));
  return (wanted.length > 0 ? wanted : [all[0] ?? { subjects: [] }]).map((news) => ({ ...common, ...news }));
}

/** One item for each subject and shop. News that names no shop stands for all the reader's shops that have its subject. */
function itemsOf({ subjects, shops, factsFor, ...news }, seen, terms) {
  return (subjects.length > 0 ? subjects : [undefined]).flatMap((subject) => {
    const having = seen.troubles.filter((each) => each.subject === subject && hasShop(seen, terms, each.shop));
    const implied = shops.length === 0 || news.isOfWholeAccount ? having.map(({ shop }) => shop) : [];
    const all = [...new Set([...shops, ...implied])];
    return (all.length > 0 ? all : [undefined]).map((shop) => ({
      ...news,
      ...factsFor(shop),
      subject,
      shop,
      namedShops: shops,
    }));
  });
}

/**
 * A reader's attempts, each with `at` and `status`, sorted into `reports`, `problems` and `items`. An item tells of one trouble at one
 * shop. `cuts` are the lists and summaries that only counted some of what they stand for.
 */
export function mailboxOf(reader, seen) {
  const mailbox = { items: [], reports: [], problems: [], cuts: [] };
  for (const attempt of seen.attempts.filter((each) => each.reader === reader.name)) {
    const { at, status, lastReadAt } = attempt;
    const text = attempt.text.replace(WORDS.age, "");
    const common = { at, status, lastReadAt, givesAge: text !== attempt.text };
    const terms = termsAt(reader, at);
    const [, ranAt] = WORDS.ranAt.exec(text) ?? [];
    const title = reader.type === "http" ? JSON.parse(text).type : text.split("\n")[0];
    if (WORDS.problem.test(title)) {
      mailbox.problems.push({ ...common, name: title, isOfKey: WORDS.refusedKey.test(title) });
      continue;
    }
    if (ranAt || WORDS.openReport.test(text)) {
      mailbox.reports.push({ ...common, name: title, ranAt: Date.parse(ranAt) });
      continue;
    }
    const [listed, counted] = text.split(WORDS.cut);
    const isRoutine = WORDS.summary.test(text);
    if ((counted || isRoutine) && status === 200) mailbox.cuts.push({ at, isRoutine });
    const takesKind = (kind) => terms.rows.some((row) => rowHasKind(reader, row, kind));
    const news =
      reader.type === "http"
        ? newsInPayload(listed, seen, at, takesKind)
        : newsInWords(listed, seen).flatMap((each) => withBadReview(each, seen, at));
    const ofMessage = { ...common, attempt, title, isList: WORDS.row.test(text) };
    const place = { isHistory: WORDS.history.test(title), isContinued: WORDS.continued.test(title) };
    for (const each of news) mailbox.items.push(...itemsOf({ ...each, ...ofMessage, ...place }, seen, terms));
  }
  return mailbox;
}
