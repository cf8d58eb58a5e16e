// Erases forgotten reviews from stored reports and their `once_per` digests. A report holds whatever its SQL made of a
// review, with nothing to say which review a row came from, so a row is taken to be of the review that fits it best.

import { and, eq, gt, like, or } from "drizzle-orm";
import { among, given } from "../../db/queries.ts";
import {
  deleteDeliveredReports,
  digestOf,
  eraseReported,
  reportedAmong,
  rewriteReport,
  rowsOfReport,
} from "../../db/report-log.ts";
import { changes, events, reports, reviewResponses, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { Cell } from "../../db/tables/logs.ts";
import { isObject, parseJson } from "../../lib/json.ts";
import { inEvent } from "./find.ts";
import { fitOf, quotes, type Wording, wordingOf } from "./quotes.ts";

const PRIVATE_FIELD = /author|content|title|link|url/i;
const NAME_FIELD = /^author_?name$/i;
const REVIEWS_AT_ONCE = 500;

interface Text {
  text: string;
  isName: boolean;
}

/** A row that quotes a forgotten review, or another review that says the same. */
interface Suspect {
  row: Cell[];
  cells: Wording[];
  /** The forgotten texts that it quotes. */
  quoted: Wording[];
  /** The row without them. */
  scrubbed: Cell[];
  /** How well the forgotten reviews fit it. */
  fit: number;
  /** Another review fits it just as well. */
  isTied: boolean;
}

/**
 * Reports that have been delivered are deleted. In those that are still to be sent, each cell that quotes the reviews is
 * emptied. Call it before the reviews themselves are scrubbed. Needs a transaction.
 */
export function scrubReports(store: Store, ids: readonly string[]): void {
  const texts = privateTextsOf(store, ids);
  const suspects = suspectsIn(store, ids, texts);
  const keys = new Set(reportedAmong(store, [...texts.flatMap(digestsOf), ...[...suspects.values()].flatMap(keysOf)]));
  if (suspects.size > 0 || keys.size > 0) spareOthers(store, new Set(ids), suspects, keys);

  // With its key emptied, a row is known by its other cells, and would be sent again as a new one.
  const successors = new Map<string, string>();
  for (const suspect of suspects.values())
    for (const key of keysOf(suspect)) successors.set(key, digestOf(null, suspect.scrubbed));
  for (const key of keys) eraseReported(store, key, successors.get(key));

  for (const id of deleteDeliveredReports(store)) {
    const emptied = new Set<Suspect>();
    function scrub(row: Cell[]): Cell[] {
      const suspect = suspects.get(JSON.stringify(row));
      // Of rows that cannot be told apart, one is the forgotten review's.
      if (!suspect || (suspect.isTied && emptied.has(suspect))) return row;
      emptied.add(suspect);
      return suspect.scrubbed;
    }
    rewriteReport(store, id, (rows) => rows.map(scrub));
  }
}

/** By the row as JSON. Delivered reports are read too, as they show what the queries made their keys of. */
function suspectsIn(store: Store, ids: readonly string[], texts: Text[]): Map<string, Suspect> {
  const { db } = store;
  const wordings = texts.map(({ text, isName }) => wordingOf(text, isName));
  const facts = db.select().from(reviews).where(among(reviews.id, ids)).all().flatMap(factsOf);
  const suspects = new Map<string, Suspect>();
  for (const { id } of db.select({ id: reports.id }).from(reports).all()) {
    for (const row of rowsOfReport(store, id)) {
      const cells = row.map((cell) => wordingOf(cell));
      const quotedBy = cells.map((cell, at) =>
        wordings.filter((text) => typeof row[at] === "string" && quotes(cell, text)),
      );
      const quoted = quotedBy.flat();
      if (quoted.length === 0) continue;
      const scrubbed = row.map((cell, at) => (quotedBy[at]?.length ? null : cell));
      const fit = fitOf(cells, [...wordings, ...facts]);
      suspects.set(JSON.stringify(row), { row, cells, quoted, scrubbed, fit, isTied: false });
    }
  }
  return suspects;
}

/** Takes out the rows that another review fits better, and the keys that another review has too. */
function spareOthers({ db }: Store, ids: Set<string>, suspects: Map<string, Suspect>, keys: Set<string>): void {
  const quoted = [...new Set([...suspects.values()].flatMap((suspect) => suspect.quoted))];
  const pageAfter = (id: string) =>
    db.select().from(reviews).where(gt(reviews.id, id)).orderBy(reviews.id).limit(REVIEWS_AT_ONCE).all();
  const repliesTo = db
    .select({ content: reviewResponses.content })
    .from(reviewResponses)
    .where(eq(reviewResponses.review_id, given("id")))
    .prepare();
  for (let page = pageAfter(""); page.length > 0; page = pageAfter(page.at(-1)?.id ?? "")) {
    for (const review of page.filter(({ id }) => !ids.has(id))) {
      const said = [review.content, review.url, ...repliesTo.all({ id: review.id }).map(({ content }) => content)];
      const texts = [review.author_name, ...said].flatMap((text, at) =>
        text ? { text: String(text), isName: at === 0 } : [],
      );
      if (keys.size > 0) for (const key of texts.flatMap(digestsOf)) keys.delete(key);
      if (suspects.size === 0) continue;

      const wordings = texts.map(({ text, isName }) => wordingOf(text, isName));
      const shared = new Set(quoted.filter((text) => wordings.some((own) => quotes(own, text))));
      if (shared.size === 0) continue;
      const evidence = [...wordings, ...factsOf(review)];
      for (const [json, suspect] of suspects) {
        if (!suspect.quoted.every((text) => shared.has(text))) continue;
        const fit = fitOf(suspect.cells, evidence);
        if (fit < suspect.fit) continue;
        for (const key of keysOf(suspect)) keys.delete(key);
        if (fit > suspect.fit) suspects.delete(json);
        else suspect.isTied = true;
      }
    }
  }
}

/** What is not private, but helps to tell whose a row is. */
function factsOf({ id, location_id, site, rating, posted_at }: typeof reviews.$inferSelect): Wording[] {
  return [id, location_id, site, rating, posted_at, String(posted_at).slice(0, 10)].map((fact) => wordingOf(fact));
}

/** Any cell that was emptied may have been the row's key, and so may the whole row. */
function keysOf({ row, scrubbed }: Suspect): string[] {
  return [...row.filter((cell, at) => cell !== scrubbed[at]), null].map((key) => digestOf(key, row));
}

/** Of the text, and of what SQLite's trim, lower and upper make of it. The last two change only ASCII letters. */
function digestsOf({ text }: Text): string[] {
  const forms = [text, text.trim()].flatMap((form) => [
    form,
    form.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()),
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
