// Reads what a destination received as its reader would: which shops, which trouble, and whether it is a reminder.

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

function kindOfPayload({ type, data }) {
  if (type === "review.deleted") return "removed_reviews";
  if (type.startsWith("location.")) {
    const isSuspension = data.record.googleVerificationStatus?.status === "SUSPENDED";
    const isOtherNews = ["phone", "archived"].some((field) => field in (data.previous ?? {}));
    return isSuspension && !isOtherNews ? "broken_connections" : "profile_changes";
  }
  if (type.startsWith("connect")) return "broken_connections";
  return { review: "bad_reviews", listing: "failing_listings", post: "refused_posts" }[type.split(".")[0]];
}

function subjectsIn(text, kind, shopNames, { subjects }) {
  if (kind === "broken_connections" && !/verification/i.test(text)) return ["connection"];
  const marked = (text.match(MARKER) ?? []).map((marker) => subjects.get(marker));
  const archived = /Archived|"archived":true/.test(text) ? [`${shopNames[0]} archived`] : [];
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

/** A program gets the whole record. Of a location, only the fields that changed are the news. */
function itemsInPayload(text, seen) {
  const payload = JSON.parse(text);
  const { type, data } = payload;
  const kind = kindOfPayload(payload);
  const shops = data.location_id ? [String(data.location_id)] : [];
  const fields = kind === "broken_connections" ? ["googleVerificationStatus"] : Object.keys(data.previous ?? {});
  const news = type.startsWith("location.")
    ? Object.fromEntries(fields.map((field) => [field, data.record[field]]))
    : (data.record ?? {});
  const words = type.startsWith("connect") ? "" : type === "location.deleted" ? "Archived" : JSON.stringify(news);
  const subjects = subjectsIn(words, kind, [seen.shops.get(shops[0])?.name], seen);
  const common = { kind, shops, isReminder: false, title: type, text };
  return subjects.length > 0 ? subjects.map((subject) => ({ ...common, subject })) : [common];
}

/** A reader's attempts, sorted into `items` that each tell of one trouble, and `reports`. Each has `at` and `status`. */
export function mailboxOf(reader, seen) {
  const mailbox = { items: [], reports: [] };
  for (const { at, text, status } of seen.attempts.filter((attempt) => attempt.reader === reader.name)) {
    const [, ranAt] = /Ran at (\S+Z)/.exec(text) ?? [];
    if (ranAt) mailbox.reports.push({ at, status, name: text.split("\n")[0], ranAt: Date.parse(ranAt), text });
    else {
      const items = (reader.type === "http" ? itemsInPayload : itemsInWords)(text, seen);
      mailbox.items.push(...items.map((item) => ({ ...item, at, status })));
    }
  }
  return mailbox;
}
