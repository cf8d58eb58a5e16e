// Reads what a destination received as its reader would: which shops, which trouble, and whether it is a reminder.

import { termsAt } from "./calendar.ts";
import { MARKER } from "./happenings.ts";

/** The first that fits decides. */
const KIND_BY_WORDS = [
  [/Review removed|review removed from/, "removed_reviews"],
  [/bad review|Review lowered|-star review/, "bad_reviews"],
  [/listing needs attention/, "failing_listings"],
  [/refused the post/, "refused_posts"],
  [/signing in again|needs reconnecting|verification failed/, "broken_connections"],
  [/changed|Archived|Removed from the account/, "profile_changes"],
];

function subjectsIn(text, kind, shopNames, { subjects }) {
  if (kind === "broken_connections" && !/verification/i.test(text)) return ["connection"];
  const marked = (text.match(MARKER) ?? []).map((marker) => subjects.get(marker));
  const archived = /Archived/.test(text) ? [`${shopNames[0]} archived`] : [];
  return [...new Set([...marked, ...archived])];
}

function itemsInWords(text, seen) {
  const [title] = text.split("\n");
  const rows = text.split(/^• /m).slice(1);
  return (rows.length > 0 ? rows : [text]).flatMap((item) => {
    const shops = [...seen.shops].filter(([id, { name }]) => item.includes(name) || item.includes(`location ${id}`));
    const [, kind] = KIND_BY_WORDS.find(([words]) => words.test(item)) ?? [];
    const names = shops.map(([, { name }]) => name);
    const subjects = subjectsIn(item.replace(/\(was [^)]*\)/g, ""), kind, names, seen);
    const common = { kind, shops: shops.map(([id]) => id), isReminder: /Reminder/.test(item), title, text: item };
    return subjects.length > 0 ? subjects.map((subject) => ({ ...common, subject })) : common;
  });
}

/** The kinds that a change or an event shows, each with the text that holds its markers. */
function newsInPayload({ type, data: { record, previous } }) {
  const [resource, verb] = type.split(".");
  if (resource.startsWith("connect")) return [["broken_connections", ""]];
  if (resource !== "location") {
    const kind = { review: "bad_reviews", listing: "failing_listings", post: "refused_posts" }[resource];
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

/** A program gets the whole change, and so also what that shows of kinds that it does not take. Those are left out. */
function itemsInPayload(text, seen, { alerts }) {
  const payload = JSON.parse(text);
  const shops = payload.data.location_id ? [String(payload.data.location_id)] : [];
  const common = { shops, isReminder: false, title: payload.type, text };
  const items = newsInPayload(payload).flatMap(([kind, words]) =>
    subjectsIn(words, kind, [seen.shops.get(shops[0])?.name], seen).map((subject) => ({ ...common, kind, subject })),
  );
  const wanted = items.filter(({ kind }) => alerts.includes(kind));
  return wanted.length > 0 ? wanted : [items[0] ?? common];
}

/** A reader's attempts, sorted into `items` that each tell of one trouble, and `reports`. Each has `at` and `status`.
 * `cutAts` are the times of lists that went past 50, and only counted the rest. */
export function mailboxOf(reader, seen) {
  const mailbox = { items: [], reports: [], cutAts: [] };
  for (const { at, text, status } of seen.attempts.filter((attempt) => attempt.reader === reader.name)) {
    const [, ranAt] = /Ran at (\S+Z)/.exec(text) ?? [];
    const [name] = text.split("\n");
    if (ranAt || name === "What is still open")
      mailbox.reports.push({ at, status, name, ranAt: Date.parse(ranAt), text });
    else {
      const [listed, counted] = text.split(/^… and \d+ more/m);
      const items = (reader.type === "http" ? itemsInPayload : itemsInWords)(listed, seen, termsAt(reader, at));
      if (counted && status === 200) mailbox.cutAts.push(at);
      mailbox.items.push(...items.map((item) => ({ ...item, at, status })));
    }
  }
  return mailbox;
}
