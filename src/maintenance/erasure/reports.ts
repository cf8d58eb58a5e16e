// Erases forgotten reviews from stored reports. A report holds whatever its SQL made of a review, with nothing to say
// which review a cell came from, so cells are matched by their text.

import { and, inArray, like, or } from "drizzle-orm";
import { foldName } from "../../db/forgotten.ts";
import { deleteDeliveredReports, rewriteReport } from "../../db/report-log.ts";
import { changes, events, reviewResponses, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { Cell } from "../../db/tables/logs.ts";
import { isObject, parseJson } from "../../lib/json.ts";
import { inEvent } from "./find.ts";

const PRIVATE_FIELD = /author|content|title|link|url/i;
/** A query often keeps only the start of a text. Anything shorter than this could be anyone's. */
const TELLING_LENGTH = 12;
const OPENING_LENGTH = 30;

/**
 * Reports that have been delivered are deleted. In those that are still to be sent, each cell that quotes the reviews is
 * emptied. Call it before the reviews themselves are scrubbed. Needs a transaction.
 */
export function scrubReports(store: Store, reviewIds: string[]): void {
  const unsent = deleteDeliveredReports(store);
  if (unsent.length === 0) return;
  const texts = [...new Set(privateTextsOf(store, reviewIds).map(wordsOf))].filter((text) => text.trim());
  function scrub(cell: Cell): Cell {
    if (typeof cell !== "string") return cell;
    const words = wordsOf(cell);
    return texts.some((text) => quotes(words, text)) ? null : cell;
  }
  for (const id of unsent) rewriteReport(store, id, (rows) => rows.map((row) => row.map(scrub)));
}

/** Without case or punctuation, and with a space at each end so that a short name matches only as a whole word. */
function wordsOf(text: string): string {
  const words = foldName(text.replace(/\\[nrt]/g, " ")).match(/[\p{L}\p{M}\p{N}\p{So}]+/gu) ?? [];
  return ` ${words.join(" ")} `;
}

function quotes(cell: string, text: string): boolean {
  // The links to all of a site's reviews begin alike.
  const isLink = /^ HTTPS? /.test(text);
  if (cell.includes(isLink ? text : text.slice(0, OPENING_LENGTH))) return true;
  return cell.length > TELLING_LENGTH && text.includes(cell.trim());
}

/** Every name, text and link that the reviews and their replies have had. */
function privateTextsOf({ db }: Store, ids: string[]): string[] {
  const mirrored = db.select().from(reviews).where(inArray(reviews.id, ids)).all();
  const isReply = inArray(reviewResponses.review_id, ids);
  const replies = db.select().from(reviewResponses).where(isReply).all();
  const replyIds = db.select({ id: reviewResponses.id }).from(reviewResponses).where(isReply);
  const isAbout = or(inArray(changes.resource_id, ids), inArray(changes.resource_id, replyIds));
  const logged = db
    .select()
    .from(changes)
    .where(and(like(changes.type, "review%"), isAbout))
    .all();
  const received = db
    .select({ body: events.body })
    .from(events)
    .where(or(inArray(inEvent("id"), ids), inArray(inEvent("parent_id"), ids)))
    .all();
  const documents = [
    ...[...mirrored, ...replies, ...logged].map(({ record }) => record),
    ...logged.map(({ previous }) => previous),
    ...received.map(({ body }) => body),
  ];
  return [...mirrored.flatMap(({ url }) => url ?? []), ...documents.flatMap((json) => textsIn(parseJson(json ?? "")))];
}

function textsIn(value: unknown, field = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((member) => textsIn(member, field));
  if (isObject(value)) return Object.entries(value).flatMap(([name, member]) => textsIn(member, name));
  return typeof value === "string" && PRIVATE_FIELD.test(field) ? [value] : [];
}
