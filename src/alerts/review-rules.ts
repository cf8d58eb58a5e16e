// The `[alerts]` settings, which say what makes a review bad or flagged. The database keeps them, so that figures and reports
// follow them in any process, and so that a change is noticed.

import { isDeepStrictEqual } from "node:util";
import { type SQL, sql } from "drizzle-orm";
import * as z from "zod";
import { markAlertsStale, stalenessOfAlerts } from "../db/alert-queue.ts";
import { state } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { phraseFinder, wordsIn } from "../lib/phrases.ts";
import * as value from "../lib/setting-values.ts";

const USUAL_STARS = 2;
const STARS = "must be 1, 2, 3 or 4, without quotes";

const phrase = value.text
  .max(100, "must be at most 100 characters")
  .refine((text) => wordsIn(text).length > 0, "has no letter or digit: give a word, or remove it")
  .refine(
    (text) => !/(^|[^\p{L}\p{N}\p{M}])\*|\*[\p{L}\p{N}]/u.test(text),
    'can have * only at the end of a word, as in "allerg*"',
  )
  .refine((text) => !/[,;|]/.test(text), 'must be one word or phrase: give each its own quotes, as in ["rat", "mice"]');

export const alertSettings = value.table({
  stars: z.int(STARS).min(1, STARS).max(4, STARS).default(USUAL_STARS),
  words: z
    .array(phrase, 'must be a list, such as ["allerg*", "food poisoning"]')
    .max(2000, "can have at most 2,000 words: end one with * to cover its forms")
    .default([]),
});

export type AlertSettings = z.output<typeof alertSettings>;

export interface ReviewRules extends AlertSettings {
  /** Those of `words` that a text has. */
  find(text: string): string[];
}

const inForce = new WeakMap<Store, ReviewRules>();

/** If the settings have changed, every alert is worked out again. What that finds is history, so it comes as one list. */
export function adoptRules(store: Store, { stars, words }: AlertSettings): void {
  if (inForce.has(store)) return;
  const kept = [store.recall("bad_stars") ?? USUAL_STARS, store.recall("flagged_words") ?? []];
  if (!isDeepStrictEqual(kept, [stars, words]))
    store.write(() => {
      store.remember("bad_stars", stars);
      store.remember("flagged_words", words);
      markAlertsStale(store, stalenessOfAlerts(store) ?? "history");
    });
  inForce.set(store, { stars, words, find: phraseFinder(words) });
}

/** For the kinds of alert, which run only once the rules have been adopted. */
export function rulesOf(store: Store): ReviewRules {
  return inForce.get(store) as ReviewRules;
}

/** A recommendation has no stars, and may come with a rating of 0. */
export function hasBadStars(stars: SQL): SQL {
  const most = sql`(SELECT CAST(value AS INTEGER) FROM ${state} WHERE key = 'bad_stars')`;
  return sql`${stars} BETWEEN 1 AND coalesce(${most}, ${sql.raw(`${USUAL_STARS}`)})`;
}
