// Which troubles a review is, under the `stars` and `words` of the moment.

import { DAY } from "./calendar.ts";
import { stateOf } from "./states.ts";

export const REVIEW_KINDS = ["bad_reviews", "flagged_reviews"];

/** As the settings spell each, and as a reviewer does. */
export const SPELLINGS = { "allerg*": "Allergic", "food poisoning": "FOOD poisoning", mould: "moûld" };
/** No listed word is in it. */
export const NEAR_MISS = "mouldy seafood poisoning";

const WORDS = Object.keys(SPELLINGS);

export const wordsIn = (content, listed = WORDS) => listed.filter((word) => content.includes(` ${SPELLINGS[word]}`));

/** New text keeps the words that the review had. */
export const withWordsOf = ({ content }, text) => [text, ...wordsIn(content).map((word) => SPELLINGS[word])].join(" ");

/** What a trouble of this kind says of this version of a review. Undefined if it is none. */
function factsOf(kind, { rating, content, neverOpens }, rules) {
  const facts = { stars: rating, reason: content, neverOpens };
  if (kind === "bad_reviews")
    return rating <= rules.stars ? { ...facts, badness: [-rating, content ? 1 : 0, 0] } : undefined;
  const words = wordsIn(content, rules.words);
  return words.length > 0 ? { ...facts, words, badness: WORDS.map((word) => Number(words.includes(word))) } : undefined;
}

function isWorse(kind, version, before, { words }) {
  if (kind === "bad_reviews") return version.rating < before.rating || (version.content && !before.content);
  return wordsIn(version.content, words).length > wordsIn(before.content, words).length;
}

const isRecent = (business, { date }) => business.clock.now() - Date.parse(date) < 30 * DAY;
const identityOf = (review) => ({ state: stateOf(review, "opinion"), datedAt: Date.parse(review.date) });

/** A reply that was refused is no answer. */
function versionOf(business, { authorName: subject, rating, content, responded, canRespond }) {
  const isRefused = business.standing({ kind: "refused_posts", subject }).length > 0;
  return { rating, content, neverOpens: !isRefused && (responded || !canRespond) };
}

/** Begins and ends the troubles of a review that is new, edited or back. `contrast` is its state before an edit. */
export function assess(business, shop, review, what, { contrast, isAfterAnswer, ...details } = {}) {
  const { rules, reviews } = business;
  const subject = review.authorName;
  const version = versionOf(business, review);
  const { versions = [] } = reviews.get(review) ?? {};
  const before = versions.at(-1);
  reviews.set(review, { shop, versions: [...versions, version] });
  for (const kind of REVIEW_KINDS) {
    const facts = factsOf(kind, version, rules);
    const words = facts?.words ? `${what}, with ${facts.words}` : what;
    const begin = (more) =>
      business.begin(kind, subject, shop, words, { ...identityOf(review), ...facts, ...details, ...more });
    const earlier = business.troubles.filter((each) => each.kind === kind && each.subject === subject);
    const last = earlier.findLast(({ wasRaised }) => !wasRaised);
    if (!facts) business.end({ kind, subject }, "raised", { endState: stateOf(review, "opinion"), wasRaised: true });
    else if (isAfterAnswer && kind === "bad_reviews") begin({ contrast, badness: [-review.rating, 1, 1] });
    else if (before && isWorse(kind, version, before, rules)) begin({ contrast });
    else if (last) begin({ resumes: last, isOptional: last.isOptional || facts.neverOpens });
    else if (isRecent(business, review)) begin({});
  }
}

/** What no longer qualifies ends. What now does is history, and is found only if the review is recent and unanswered. */
export function changeRules(business, rules) {
  const former = business.rules;
  business.rules = rules;
  for (const [review, { shop, versions }] of business.reviews) {
    const subject = review.authorName;
    const isGone = shop.archived || !business.account.reviews.byId.has(review.id);
    const isFound = isRecent(business, review);
    const version = versionOf(business, review);
    for (const kind of REVIEW_KINDS) {
      const differs = (each) => `${factsOf(kind, each, rules)?.badness}` !== `${factsOf(kind, each, former)?.badness}`;
      const details = { ...identityOf(review), isFoundByRules: true };
      const what = "new rules find a review";
      // The mirror may still hold an earlier version, or be about to read an edit of an old review.
      const mayBeSeen = isFound || versions.length > 1;
      for (const stale of mayBeSeen ? versions.filter(differs) : []) {
        const facts = factsOf(kind, stale, rules);
        if (facts && (isGone || JSON.stringify(stale) !== JSON.stringify(version)))
          business.mayLinger(kind, subject, shop, what, { ...details, ...facts, endState: !isGone && details.state });
      }
      if (isGone || !differs(version)) continue;
      const facts = factsOf(kind, version, rules);
      const isOptional = !isFound || version.neverOpens || factsOf(kind, version, former) !== undefined;
      const ending = { endState: details.state, wasRaised: true, isEndedByRules: true };
      if (!facts) business.end({ kind, subject }, "no longer qualifies", ending);
      else if (mayBeSeen) business.begin(kind, subject, shop, what, { ...details, ...facts, isOptional });
    }
  }
}
