// A review that is new, or has been rewritten, and has one of the words that the settings list. Its stars do not matter.

import type { Store } from "../../db/store.ts";
import { type JsonObject, textOf } from "../../lib/json.ts";
import { siteOf } from "../../provider/connections.ts";
import { closeAlert } from "../alert-log.ts";
import { type AlertKind, isRecent, recordIn, type Seen } from "../kind.ts";
import { rulesOf } from "../review-rules.ts";
import { raiseAbout, recentReviews, reviewBefore, type Watched, watchingReviews } from "./reviews.ts";

const kind = "flagged_reviews";
const MOST_WORDS_NAMED = 3;

/** The words are spelled as in the settings, so they are not the reviewer's own. */
export type FlaggedReviewFacts = {
  rating: number | null;
  words: string[];
  /** Every word that it has had. One that goes and comes back is no news. */
  everHad: string[];
};

/** `mentions "allerg*", "rash"`. */
export function mentions(words: string[]): string {
  const more = words.length - MOST_WORDS_NAMED;
  const named = words.slice(0, MOST_WORDS_NAMED).map((word) => `"${word}"`);
  return `mentions ${named.join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

function listedWordsIn(store: Store, { title, content }: JsonObject): string[] {
  return [...new Set([title, content].flatMap((part) => rulesOf(store).find(textOf(part) ?? "")))];
}

function follow(store: Store, seen: Seen, watched: Watched): void {
  const { review, current } = watched;
  // Not only at the first look, as the title may come with a later read.
  const isNew = !current && isRecent(store, review.posted_at);
  const before = isNew ? {} : reviewBefore(store, seen, review)?.record;
  if (!before && !current) return;
  const words = listedWordsIn(store, recordIn(review));
  if (words.length === 0) {
    closeAlert(store, current, "reworded");
    return;
  }

  const { everHad = [] } = (current?.facts ?? {}) as Partial<FlaggedReviewFacts>;
  // A word that only the settings have gained does not make the review worse.
  const known = [...everHad, ...(before ? listedWordsIn(store, before) : words)];
  const gained = words.filter((word) => !known.includes(word));
  if (gained.length === 0 && !current) return;
  const { rating, site } = review;
  const had = [...new Set([...gained, ...everHad, ...words])];
  // The newest words come first, as a message names only a few.
  const facts = { rating, words: had.filter((word) => words.includes(word)), everHad: had };
  const what = `${rating ? `${rating}-star review` : "Review"}${site ? ` on ${siteOf(site)}` : ""} ${mentions(facts.words)}`;
  raiseAbout(store, seen, watched, { kind, what, facts, isWorse: gained.length > 0 });
}

const hasWords = (store: Store): boolean => rulesOf(store).words.length > 0;

export const flaggedReviews: AlertKind = {
  // With no words there is nothing to do, once a recheck has closed what the last words had opened.
  sees: watchingReviews(kind, follow, (store, { verb }) => !hasWords(store) && verb !== "recheck"),
  suspects: (store) => (hasWords(store) ? { review: recentReviews(store) } : {}),
};
