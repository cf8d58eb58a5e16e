// Which troubles a reader's settings ask for.
//
// Terms have `rows`, each with `alerts`, `locations`, `only_after` and `remind_after`. Only a person has several.

import { REVIEW_KINDS } from "./reviews.ts";

const isOfReview = ({ kind }) => REVIEW_KINDS.includes(kind) || kind === "removed_reviews";

/** `match` and `where` are tried on changes, which the judge does not see. So each says what `must` pass, and what `may`. */
export const FILTERS = {
  reviews: { settings: { match: ["review.*"] }, must: isOfReview, may: isOfReview },
  newReviews: {
    settings: { match: ["review.created"] },
    must: ({ kind }, first) => REVIEW_KINDS.includes(kind) && !first.contrast,
    may: isOfReview,
  },
  listingsAndPosts: {
    settings: { match: ["listing.*", "post.*"] },
    must: ({ kind, what }) => kind === "failing_listings" || what === "a post is refused",
    may: ({ kind, subject }) => kind === "failing_listings" || kind === "refused_posts" || subject === "connection",
  },
  oneStar: {
    settings: { where: "record ->> 'rating' = 1" },
    must: ({ stars, resumes }) => stars === 1 && !resumes,
    may: ({ kind, stars }) => stars === 1 || kind === "removed_reviews",
  },
};

export const isMailed = (reader) => reader?.type === "email" || reader?.type === "person";

export function termsAt(reader, at) {
  return reader.terms.findLast(({ from }) => from <= at)?.terms ?? reader.terms[0].terms;
}

function rowHasShop(seen, { locations }, shop) {
  const { storeId } = seen.shops.get(shop);
  return !locations || locations.some((each) => (each.endsWith("*") ? storeId[0] === each[0] : storeId === each));
}

export function hasShop(seen, terms, shop) {
  return terms.rows.some((row) => rowHasShop(seen, row, shop));
}

/** With no `alerts`, a destination takes everything, and a person bad and flagged reviews. */
export function rowHasKind({ type }, { alerts }, kind) {
  return alerts ? alerts.includes(kind) : type !== "person" || REVIEW_KINDS.includes(kind);
}

/** Of the rows that take the trouble, those that tell soonest. `match` and `where` are not tried. */
export function rowsFor(seen, reader, terms, { kind, shop }) {
  const rows = terms.rows.filter((row) => rowHasKind(reader, row, kind) && rowHasShop(seen, row, shop));
  const soonest = Math.min(...rows.map((row) => row.only_after ?? 0));
  return rows.filter((row) => (row.only_after ?? 0) === soonest);
}

/** The readers that are in the settings at this time, each with its terms. */
function readersAt(seen, at) {
  return [...seen.readers.values()]
    .filter(({ type, terms }) => type !== "http" && terms[0].from <= at)
    .map((reader) => ({ reader, terms: termsAt(reader, at) }));
}

/** A time under each version of the settings that held in this span. */
export function settingsBetween(seen, from, until) {
  const changes = [...seen.readers.values()].flatMap(({ terms }) => terms.map((each) => each.from));
  return [Math.max(from, seen.startedAt), ...changes.filter((at) => at > from && at <= until)];
}

/** Those who hear what nobody is set up to hear: the people with all shops, or else the readers with nothing to limit them. */
export function hasEveryShop(seen, reader, at) {
  const unlimited = readersAt(seen, at)
    .filter(({ terms }) => !terms.filter && terms.rows.some((row) => !row.locations))
    .map((each) => each.reader);
  const people = unlimited.filter(({ type }) => type === "person");
  return (people.length > 0 ? people : unlimited).includes(reader);
}

/** Whether no reader takes the trouble. `passes` says whether a filter lets it through. */
export function isUntaken(seen, trouble, at, passes) {
  const takes = ({ reader, terms }) =>
    rowsFor(seen, reader, terms, trouble).length > 0 && (!terms.filter || passes(FILTERS[terms.filter]));
  return trouble.kind === "bad_reviews" && !readersAt(seen, at).some(takes);
}
