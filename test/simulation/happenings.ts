// What happens at the shops. Each happening edits the provider's account, and records the troubles that begin and end.

import { DAY, HOUR } from "../../src/lib/clock.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { numberOf, STORE_IDS } from "./business.ts";
import { assess, NEAR_MISS, REVIEW_KINDS, SPELLINGS, withWordsOf, wordsIn } from "./reviews.ts";
import { stateOf } from "./states.ts";

const weighted = (weight, happen) => ({ weight, happen });

// Reviews

const RAISED = "Better now.";

const ofReview = ({ authorName }, kind = "bad_reviews") => ({ kind, subject: authorName });
const isUntouched = ({ responded, content }) => !responded && !content.startsWith(RAISED);
const isListed = (business, review) => business.account.reviews.byId.has(review.id);
const troubleOf = (business, review) => business.standing(ofReview(review))[0];

function endReview(business, review, how = undefined, details = {}) {
  for (const kind of REVIEW_KINDS) business.end(ofReview(review, kind), how, details);
}

/** One that a reader is owed as a routine change is left alone, so that no later message is mistaken for that. */
function reviewAt(business, shop, isFit) {
  const isFree = (review) => business.standing(ofReview(review, "routine")).length === 0;
  return business.random.pick(business.account.reviews.at(shop.databaseId).filter(isFree).filter(isFit));
}

function edit(business, shop, review, values, what, details = {}) {
  const contrast = stateOf(review, "opinion");
  business.account.editReview(review, values);
  assess(business, shop, review, what, { contrast, ...details });
}

/** Gives a review new words, and these stars. */
function worsen(business, shop, review, rating, what, details = {}) {
  const content = withWordsOf(review, business.mark(review.authorName));
  edit(business, shop, review, { rating, content }, what, details);
}

function answer(business, shop, review) {
  business.account.reply(review, "We are sorry.");
  endReview(business, review, "answered", { endState: stateOf(review, "opinion") });
  business.perhapsSoon(shop, () => {
    if (!isListed(business, review)) return;
    const rating = business.random.pick([1, review.rating]);
    worsen(business, shop, review, rating, "an answered review gets new words", { isAfterAnswer: true });
  });
}

function raise(business, shop, review) {
  const rating = Math.max(4, review.rating, business.rules.stars + 1);
  edit(business, shop, review, { rating, content: withWordsOf(review, RAISED) }, "a review is raised");
}

function answerInVain(business, shop, review) {
  const { account } = business;
  const failed = account.reply(review, business.mark(review.authorName));
  failed.interactionStatus = "FAILED";
  const state = stateOf(failed, "reply");
  business.begin("refused_posts", review.authorName, shop, "a reply is refused", { state, reason: failed.content });
  assess(business, shop, review, "a review has only a refused reply", { state, maySeemAnswered: true });
  business.perhapsSoon(shop, () => {
    account.reviews.setReplies(review, []);
    const published = account.reply(review, "We are sorry.");
    account.reviews.setReplies(review, [failed, published]);
    business.end({ subject: review.authorName }, "answered again", { endState: stateOf(published, "reply") });
  });
}

function perhapsSettle(business, shop, review) {
  business.perhapsSoon(shop, () => {
    if (!isListed(business, review) || !isUntouched(review) || !review.canRespond) return;
    business.random.pick([answer, answer, answer, raise, answerInVain])(business, shop, review);
  });
}

function badReview(business, shop, ageMs = 0) {
  const { random } = business;
  const traits = { ageMs, hasText: random.chance(0.85), canRespond: random.chance(0.85) };
  perhapsSettle(business, shop, business.addReview(shop, random.pick([1, 2]), traits));
}

/** A list knows a removed review only by its words, so the service must have seen some. */
function isRemovable(business, review) {
  const hadNoText = ({ subject, contrast }) => subject === review.authorName && contrast?.includes('""');
  return review.content && isUntouched(review) && !business.troubles.some(hadNoText);
}

function removeReview(business, shop, review) {
  business.account.reviews.remove(review);
  endReview(business, review);
  const details = { contrast: stateOf(review, "opinion"), neverOpens: true };
  business.begin("removed_reviews", review.authorName, shop, "a review is removed", details);
}

const REVIEWS = {
  badReview: weighted(7, (business, shop) => badReview(business, shop)),
  lateBadReview: weighted(2, (business, shop) => badReview(business, shop, business.random.pick([1, 8, 25]) * DAY)),
  importedReview: weighted(1, (business, shop) => business.addReview(shop, 1, { ageMs: 200 * DAY })),

  goodReview: weighted(2, (business, shop) => {
    const review = business.addReview(shop, 5);
    const details = { state: stateOf(review, "opinion"), neverOpens: true };
    business.begin("routine", review.authorName, shop, "a good review", details);
  }),

  flood: weighted(1, (business, shop) => {
    for (let left = business.random.pick([3, 7, 14]); left > 0; left--) business.addReview(shop, 1);
  }),

  lowerReview: weighted(4, (business, shop) => {
    const mustBeBad = business.random.chance(0.5);
    const isFit = (each) => isUntouched(each) && each.rating > 1 && (!mustBeBad || troubleOf(business, each));
    const review = reviewAt(business, shop, isFit);
    if (!review) return;
    const rating = review.rating === 2 ? 1 : business.random.pick([1, 2]);
    worsen(business, shop, review, rating, `a review falls from ${review.rating} to ${rating}`);
    perhapsSettle(business, shop, review);
  }),

  softenReview: weighted(2, (business, shop) => {
    const review = reviewAt(business, shop, (each) => isUntouched(each) && troubleOf(business, each)?.stars === 1);
    if (review) edit(business, shop, review, { rating: 2 }, "a review rises from 1 to 2");
  }),

  addText: weighted(2, (business, shop) => {
    const review = reviewAt(business, shop, (each) => isUntouched(each) && each.rating <= 2 && !each.content);
    if (review) worsen(business, shop, review, review.rating, "a bad review gets text");
  }),

  removeReview: weighted(1, (business, shop) => {
    const review = reviewAt(business, shop, (each) => isRemovable(business, each));
    if (review) removeReview(business, shop, review);
  }),

  vanishAndReturn: weighted(2, (business, shop) => {
    const review = reviewAt(business, shop, (each) => isRemovable(business, each) && troubleOf(business, each));
    if (!review) return;
    removeReview(business, shop, review);
    business.later(shop, [HOUR, 7 * HOUR, 7 * HOUR], () => {
      business.account.reviews.add(review);
      business.end(ofReview(review, "removed_reviews"));
      assess(business, shop, review, "a review comes back");
    });
  }),
};

/** These are drawn only for a seed that sets `stars` and `words`. */
export const UNDER_RULES = {
  middlingReview: weighted(2, (business, shop) => {
    const review = business.addReview(shop, business.random.pick([3, 3, 4]), { ending: ` ${NEAR_MISS}` });
    perhapsSettle(business, shop, review);
  }),

  flaggedReview: weighted(4, (business, shop) => {
    const { random } = business;
    const traits = { ageMs: random.pick([0, 0, 0, 8, 200]) * DAY, ending: ` ${random.pick(Object.values(SPELLINGS))}` };
    perhapsSettle(business, shop, business.addReview(shop, random.pick([1, 2, 3, 5]), traits));
  }),

  gainWord: weighted(3, (business, shop) => {
    const { random } = business;
    const word = random.pick(Object.keys(SPELLINGS));
    const isFit = (each) =>
      each.content && (isUntouched(each) || each.rating === 5) && !wordsIn(each.content).includes(word);
    const isFlagged = (each) => isFit(each) && wordsIn(each.content).length > 0;
    const review = (random.chance(0.6) && reviewAt(business, shop, isFlagged)) || reviewAt(business, shop, isFit);
    if (review)
      edit(business, shop, review, { content: `${review.content} ${SPELLINGS[word]}` }, "a review gains a word");
  }),
};

// Connections

/** How much a break takes away. */
export const LEVELS = { unreachable: 1, signedOut: 2, disconnected: 3 };

const ACCOUNT_ISSUES = {
  CONNECTED_LOCATIONS_ISSUE: LEVELS.unreachable,
  EXPIRED: LEVELS.signedOut,
  CREDENTIALS_INVALIDATED: LEVELS.signedOut,
};

const causesAt = (shop, cause) => ({ subject: "connection", shop: numberOf(shop), cause });

function beginBreak(business, shop, cause, level, what, details) {
  business.begin("broken_connections", "connection", shop, what, { cause, badness: [level], ...details });
}

/** The one webhook that tells of a mend does not say what was mended. It ends whatever only a webhook showed. */
function mend(business, shop, cause, how, endState) {
  const endEvent = business.announce("connection.location_connected", shop);
  business.end(causesAt(shop, cause), how, { endState, endEvent });
  business.end(causesAt(shop, "access"), how, { endEvent });
}

const CONNECTIONS = {
  breakAccount: weighted(3, (business) => {
    const { connection, linked, random } = business;
    const issue = random.pick(Object.keys(ACCOUNT_ISSUES));
    Object.assign(connection, {
      status: "CONNECTIVITY_ISSUE",
      connectivityIssue: { issue, impactedLocationsCount: 1 },
    });
    const served = linked.filter((shop) => business.googleListing(shop).connectedAccountId);
    const events =
      issue === "EXPIRED" ? served.map((shop) => business.announce("connection.reauth_required", shop)) : [];
    for (const shop of linked) {
      const details = { state: stateOf(connection, "health"), events, isOptional: !served.includes(shop) };
      beginBreak(business, shop, "account", ACCOUNT_ISSUES[issue], `the account has ${issue}`, details);
    }
    business.perhapsSoon(linked[0], () => {
      if (connection.status === "CONNECTED") return;
      Object.assign(connection, { status: "CONNECTED", connectivityIssue: null });
      const endState = stateOf(connection, "health");
      for (const shop of linked)
        if (business.googleListing(shop).connectedAccountId) mend(business, shop, "account", "renewed", endState);
        else business.end(causesAt(shop, "account"), "renewed", { endState });
    });
  }),

  loseAccess: weighted(2, (business) => {
    const shop = business.random.pick(business.linked);
    if (!business.googleListing(shop).connectedAccountId) return;
    const reason = business.mark("connection");
    const events = [business.announce("connection.listing_inaccessible", shop, reason)];
    beginBreak(business, shop, "access", LEVELS.unreachable, "the listing cannot be reached", { events, reason });
  }),

  unlink: weighted(2, (business) => {
    const shop = business.random.pick(business.linked);
    const listing = business.googleListing(shop);
    if (!listing.connectedAccountId) return;
    const contrast = stateOf(listing, "link");
    listing.connectedAccountId = null;
    for (const trouble of business.standing(causesAt(shop, "account"))) trouble.isOptional = true;
    const reason = business.mark("connection");
    const events = [business.announce("connection.location_disconnected", shop, reason)];
    const details = { state: stateOf(listing, "link"), contrast, events, reason };
    beginBreak(business, shop, "link", LEVELS.disconnected, "the listing is unlinked", details);
    const relink = () => {
      listing.connectedAccountId = business.connection.connectedAccountId;
      mend(business, shop, "link", "linked again", contrast);
    };
    if (business.random.chance(0.7)) business.later(shop, [HOUR / 6, HOUR, 7 * HOUR], relink);
  }),

  suspend: weighted(1, (business, shop) => {
    const subject = `${shop.storeId} on Google`;
    if (business.standing({ kind: "broken_connections", subject }).length > 0) return;
    const reason = business.mark(subject);
    shop.googleVerificationStatus = { status: "SUSPENDED", message: reason };
    const state = stateOf(shop, "google");
    business.end({ subject });
    business.begin("broken_connections", subject, shop, "suspended", { state, reason });
    business.perhapsSoon(shop, () => {
      business.account.verify(shop);
      shop.googleVerificationStatus.message = business.mark(subject);
      const endState = stateOf(shop, "google");
      business.end({ subject }, undefined, { endState });
      business.begin("profile_changes", subject, shop, "verified", {
        state: endState,
        contrast: state,
        neverOpens: true,
      });
    });
  }),
};

// Listings, posts and the shops themselves

/** Half are mended, and half of those fail again. */
function failListing(business, shop, site) {
  const { account } = business;
  const subject = `${shop.storeId} on ${site.name}`;
  if (business.standing({ subject }).length > 0) return;
  const submitted = (error) => {
    account.submit(shop, site, error);
    return stateOf(account.listings.get(shop.databaseId).get(site.id), "sync");
  };
  const reason = business.mark(subject);
  business.begin("failing_listings", subject, shop, "a listing fails", { state: submitted(reason), reason });
  business.perhapsSoon(shop, () => {
    business.end({ subject }, "live again", { endState: submitted(null) });
    business.perhapsSoon(shop, () => failListing(business, shop, site));
  });
}

const OTHERS = {
  // Google's listing is left alone, as submitting it would unlink it from the connected account.
  failListing: weighted(4, (business, shop) => failListing(business, shop, business.random.pick(SITES.slice(1)))),

  refusePost: weighted(3, (business, shop) => {
    const { account, random, linked } = business;
    const shops = random.chance(0.5) ? linked : [shop];
    const subject = business.mark();
    const reason = business.mark(subject);
    const post = account.addPost(shops, subject);
    account.publishPost(post, reason);
    const state = stateOf(post, "publishing");
    for (const each of shops) business.begin("refused_posts", subject, each, "a post is refused", { state, reason });
    business.perhapsSoon(shops[0], () => {
      const isPublished = random.chance(0.5);
      if (isPublished) account.publishPost(post);
      else account.deletePost(post);
      business.end({ subject }, "published or deleted", isPublished ? { endState: stateOf(post, "publishing") } : {});
    });
  }),

  changePhone: weighted(3, (business, shop) => {
    const phone = business.mark();
    business.end({ subject: shop.phone });
    business.account.editLocation(shop, { phone });
    const details = { state: stateOf(shop, "phone"), contrast: stateOf(shop, "existence"), neverOpens: true };
    business.begin("profile_changes", phone, shop, "a new phone number", details);
  }),

  /** Its first review may well be seen before the shop is. */
  openShop: weighted(2, (business) => {
    if (business.shops.size === STORE_IDS.length) return;
    const open = () => business.openShop();
    badReview(business, business.random.chance(0.5) ? business.account.quietly(open) : open());
  }),

  archiveShop: weighted(1, (business, shop) => {
    if (business.linked.includes(shop)) return;
    business.account.archive(shop);
    business.end({ shop: numberOf(shop) });
    const details = { contrast: stateOf(shop, "existence"), neverOpens: true };
    business.begin("profile_changes", "archived", shop, "archived", details);
  }),
};

/** `weight` is how often each is drawn. One that finds nothing to act on does nothing. */
export const HAPPENINGS = { ...REVIEWS, ...CONNECTIONS, ...OTHERS };

export function happen(business, name) {
  (HAPPENINGS[name] ?? UNDER_RULES[name]).happen(business, business.anyShop());
}
