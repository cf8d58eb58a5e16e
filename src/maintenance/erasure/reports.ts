// Erases forgotten reviews from reports. A report holds whatever its SQL made of a review, so every stored one is dropped,
// and those that were waiting are run again. That leaves the `once_per` digests of the reviews' names and words.

import { and, eq, gt, like, or } from "drizzle-orm";
import { among, given } from "../../db/queries.ts";
import {
  digestOf,
  dropReports,
  eraseReported,
  oweReportAgain,
  reportedAmong,
  storedRows,
} from "../../db/report-log.ts";
import { changes, events, reviewResponses, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { Cell } from "../../db/tables/logs.ts";
import { withdrawReports } from "../../delivery/sending/queue.ts";
import { isObject, parseJson } from "../../lib/json.ts";
import { lowerAscii } from "../../lib/text.ts";
import { foldCase, inEvent } from "./find.ts";

const PRIVATE_FIELD = /author|content|title|link|url/i;
const NAME_FIELD = /^author_?name$/i;
const REVIEWS_AT_ONCE = 500;
/** Words no longer than this could be anyone's. */
const TELLING_LENGTH = 12;

interface Text {
  text: string;
  isName: boolean;
}

/** Call it before the reviews themselves are scrubbed. Needs a transaction. */
export function scrubReports(store: Store, ids: readonly string[]): void {
  for (const delivery of withdrawReports(store)) oweReportAgain(store, delivery);
  const texts = privateTextsOf(store, ids);
  const successors = keysMadeOf(store, texts);
  const keys = new Set(reportedAmong(store, [...texts.flatMap(({ text }) => digestsOf(text)), ...successors.keys()]));
  spareOthers(store, new Set(ids), keys);
  for (const key of keys) eraseReported(store, key, successors.get(key));
  dropReports(store);
}

/**
 * The stored rows show what the queries made their keys of. Each digest comes with the one that its row will have once
 * the texts are gone, so that the row is not sent again as a new one.
 */
function keysMadeOf(store: Store, texts: Text[]): Map<string, string> {
  const telling = texts.flatMap(({ text, isName }) =>
    isName || text.length > TELLING_LENGTH ? foldCase(text.trim()) || [] : [],
  );
  function isPrivate(cell: Cell): boolean {
    if (typeof cell !== "string") return false;
    const folded = foldCase(cell);
    return (
      texts.some(({ text }) => text === cell) ||
      telling.some((text) => folded.includes(text) || (folded.length > TELLING_LENGTH && text.startsWith(folded)))
    );
  }
  const successors = new Map<string, string>();
  for (const row of storedRows(store)) {
    const found = row.filter(isPrivate);
    if (found.length === 0) continue;
    const scrubbed = row.map((cell) => (found.includes(cell) ? null : cell));
    for (const key of [...found, null]) successors.set(digestOf(key, row), digestOf(null, scrubbed));
  }
  return successors;
}

/** Takes out the keys that another review has too. */
function spareOthers({ db }: Store, ids: Set<string>, keys: Set<string>): void {
  if (keys.size === 0) return;
  const pageAfter = (id: string) =>
    db.select().from(reviews).where(gt(reviews.id, id)).orderBy(reviews.id).limit(REVIEWS_AT_ONCE).all();
  const repliesTo = db
    .select({ content: reviewResponses.content })
    .from(reviewResponses)
    .where(eq(reviewResponses.review_id, given("id")))
    .prepare();
  for (let page = pageAfter(""); page.length > 0; page = pageAfter(page.at(-1)?.id ?? "")) {
    for (const { id, author_name, content, url } of page.filter(({ id }) => !ids.has(id))) {
      const texts = [author_name, content, url, ...repliesTo.all({ id }).map((reply) => reply.content)];
      for (const key of texts.flatMap((text) => (text ? digestsOf(String(text)) : []))) keys.delete(key);
    }
  }
}

/** Of the text, and of what SQLite's trim, lower and upper make of it. The last two change only ASCII letters. */
function digestsOf(text: string): string[] {
  const forms = [text, text.trim()].flatMap((form) => [
    form,
    lowerAscii(form),
    form.replace(/[a-z]+/g, (letters) => letters.toUpperCase()),
  ]);
  return [...new Set(forms)].map((form) => digestOf(form));
}

/** Every name, text and link that the reviews have had, and the text of their replies. */
function privateTextsOf({ db }: Store, ids: readonly string[]): Text[] {
  const mirrored = db.select().from(reviews).where(among(reviews.id, ids)).all();
  const replies = db.select().from(reviewResponses).where(among(reviewResponses.review_id, ids)).all();
  const isAbout = among(changes.resource_id, [...ids, ...replies.map(({ id }) => id)]);
  const logged = db
    .select()
    .from(changes)
    .where(and(like(changes.type, "review%"), isAbout))
    .all();
  const received = db
    .select({ type: events.type, body: events.body })
    .from(events)
    .where(or(among(inEvent("id"), ids), among(inEvent("parent_id"), ids)))
    .all();
  const read = (json: string | null): unknown => parseJson(json ?? "");
  const texts = [
    ...mirrored.flatMap(({ url, record }) => textsIn([{ url }, read(record)], false)),
    ...replies.flatMap(({ record }) => textsIn(read(record), true)),
    ...logged.flatMap(({ type, record, previous }) =>
      textsIn([record, previous].map(read), !type.startsWith("review.")),
    ),
    ...received.flatMap(({ type, body }) => textsIn(read(body), type === "interaction.response")),
  ];
  return [...new Map(texts.map((each) => [JSON.stringify(each), each])).values()];
}

/** A reply is signed by the shop, whose name is in many a row that has nothing to do with the review. */
function textsIn(value: unknown, isReply: boolean, field = ""): Text[] {
  if (Array.isArray(value)) return value.flatMap((member) => textsIn(member, isReply, field));
  if (isObject(value))
    return Object.entries(value).flatMap(([name, member]) => textsIn(member, isReply || name === "responses", name));
  const isPrivate = isReply ? field === "content" : PRIVATE_FIELD.test(field);
  return typeof value === "string" && isPrivate ? [{ text: value, isName: NAME_FIELD.test(field) }] : [];
}
