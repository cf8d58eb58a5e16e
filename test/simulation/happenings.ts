// What happens at the shops, and the record of what went wrong there.
//
// Each new state of a record has a marker such as "m12x" in its text. Markers show which states the provider's answers
// held, and which trouble a message is about.

import { DAY, HOUR, MINUTE, SECOND } from "../../src/lib/clock.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";

export const MARKER = /\bm\d+x\b/g;
/** A connected account has no text of its own, so its status stands in for a marker. */
export const STATE = /\bm\d+x\b|CONNECTIVITY_ISSUE|(?<=")CONNECTED/g;

const SHOP_NAMES = ["Alder", "Birch", "Cedar", "Damson", "Elder"];

/** One thing that went wrong, as the design's table of kinds defines it. Times are the provider's. */
export interface Trouble {
  kind: string;
  /** What it is about. Messages are counted by kind and subject. */
  subject: string;
  what: string;
  shops: string[];
  at: number;
  endedAt: number;
  /** The state that shows it to a read. Undefined if it shows only as an absence. */
  state?: string;
  /** It is news only to someone who saw this state earlier, and not before `from`. */
  contrast?: { state: string; from: number };
  /** A review's date. One that is recent is news without a contrast. */
  datedAt?: number;
  /** It is the trouble that began at this time, come back no worse. */
  resumes?: number;
}

export class Business {
  troubles: Trouble[] = [];
  /** By number: the name, the store id, and the state that shows the shop to a read. */
  shops = new Map();
  /** For each marker and each id, the subject that it belongs to. */
  subjects = new Map();
  /** When the last thing that is planned will have happened. */
  busyUntil = 0;

  private markers = 0;
  private bornWithoutText = new Set();
  /** By subject, the state that it was last put right with. */
  private mends = new Map();

  constructor(
    readonly account,
    readonly clock,
    private readonly storeIds: string[],
    readonly note: (line: string) => void,
  ) {
    this.random = account.random;
  }

  /** An account with a past. Its first two shops share a connected account, and are never archived. */
  populate({ shops, reviews, troubles }) {
    const { account, random } = this;
    account.quietly(() => {
      this.linked = Array.from({ length: shops }, () => this.openShop()).slice(0, 2);
      for (const shop of this.linked.slice(0, 1)) this.connection = account.connect(shop);
      for (const { databaseId } of this.linked)
        account.listings.get(databaseId).get(SITES[0].id).connectedAccountId = this.connection.connectedAccountId;
      for (let left = reviews; left > 0; left--) {
        const rating = 1 + random.below(5);
        this.addReview(this.anyShop(), rating, (40 + random.below(400)) * DAY, random.chance(0.8));
      }
      const kinds = ["lateBadReview", "badReview", "failListing", "expireConnection", "suspend", "refusePost"];
      for (let left = troubles; left > 0; left--) this.happen(random.pick(kinds));
    });
  }

  happen(name) {
    HAPPENINGS[name].happen(this, this.anyShop());
  }

  anyShop() {
    return this.random.pick([...this.account.locations.values()].filter(({ archived }) => !archived));
  }

  mark(subject = undefined) {
    const marker = `m${++this.markers}x`;
    this.subjects.set(marker, subject ?? marker);
    return marker;
  }

  /** Nothing more happens at a shop once it is archived. */
  later(shop, delaysMs, act) {
    const delayMs = this.random.pick(delaysMs);
    this.busyUntil = Math.max(this.busyUntil, this.clock.now() + delayMs);
    this.clock.after(delayMs, () => shop.archived || act());
  }

  /** Half of all troubles are put right, some before a read can have seen them. */
  perhapsSoon(shop, act) {
    if (this.random.chance(0.5)) this.later(shop, [20 * SECOND, 10 * MINUTE, HOUR, 5 * HOUR], act);
  }

  standing(kind, subject) {
    return this.troubles.find((each) => each.kind === kind && each.subject === subject && each.endedAt === Infinity);
  }

  begin(kind, subject, shops, what, details) {
    this.end(kind, subject);
    const at = this.clock.now();
    const numbers = shops.map(({ databaseId }) => String(databaseId));
    const contrast = this.mends.get(subject);
    this.troubles.push({ kind, subject, what, shops: numbers, at, endedAt: Infinity, contrast, ...details });
    this.note(`${subject}: ${what} at ${shops.map(({ name }) => name).join(" and ")}`);
  }

  end(kind, subject, how = undefined, state = undefined) {
    const trouble = this.standing(kind, subject);
    if (trouble) trouble.endedAt = this.clock.now();
    if (state) this.mends.set(subject, { state, from: this.clock.now() });
    if (how) this.note(`${subject}: ${how}`);
  }

  openShop() {
    const index = this.shops.size;
    const shop = this.account.addLocation();
    const state = this.mark();
    Object.assign(shop, { name: SHOP_NAMES[index], storeId: this.storeIds[index], description: state });
    this.shops.set(String(shop.databaseId), { name: shop.name, storeId: shop.storeId, state });
    this.note(`${shop.name} opens, as ${shop.storeId}`);
    return shop;
  }

  /** The author's name is the review's subject, and its link holds that too. */
  addReview(shop, rating, ageMs = 0, hasText = true) {
    const subject = this.mark();
    const datedAt = this.clock.now() - ageMs;
    const permalink = `https://reviews.example/${subject}`;
    const fields = { rating, postedAt: datedAt, authorName: subject, permalink, content: hasText ? subject : "" };
    const review = this.account.addReview(shop, fields);
    this.subjects.set(review.id, subject);
    if (!hasText) this.bornWithoutText.add(review);
    if (rating <= 2 && ageMs < 30 * DAY)
      this.begin("bad_reviews", subject, [shop], `a ${rating}-star review`, { state: subject, datedAt });
    return review;
  }

  reviewAt(shop, isFit = (_review) => true) {
    return this.random.pick(this.account.reviews.at(shop.databaseId).filter(isFit));
  }

  /** Edits a review so that it is worse. */
  worsen(shop, review, rating, what) {
    const subject = review.authorName;
    const contrast = { state: review.content || subject, from: 0 };
    const state = this.mark(subject);
    this.account.editReview(review, { rating, content: state });
    this.begin("bad_reviews", subject, [shop], what, { state, contrast, datedAt: Date.parse(review.date) });
  }

  /** A list knows a removed review only by its words, which the service may never have seen if they were added later. */
  isQuotable(review) {
    return !this.bornWithoutText.has(review);
  }

  isListed(review) {
    return this.account.reviews.byId.has(review.id);
  }

  /** Answers a bad review, or has its author raise it. A raised one is left alone from then on. */
  settle(review) {
    if (!this.isListed(review) || review.responded) return;
    const isAnswered = this.random.chance(0.7);
    if (isAnswered) this.account.reply(review, "We are sorry.");
    else this.account.editReview(review, { rating: 4, content: "Better now." });
    this.end("bad_reviews", review.authorName, isAnswered ? "answered" : "raised");
  }

  /** Returns the trouble that its removal ended, if any. */
  removeReview(shop, review) {
    const subject = review.authorName;
    const trouble = this.standing("bad_reviews", subject);
    this.account.reviews.remove(review);
    this.end("bad_reviews", subject);
    this.begin("removed_reviews", subject, [shop], "a review is removed", { contrast: { state: subject, from: 0 } });
    return trouble;
  }
}

const isUntouched = ({ responded, content }) => !responded && content !== "Better now.";
const hasBeenSeen = (business, shop) => ({ state: business.shops.get(String(shop.databaseId)).state, from: 0 });
const weighted = (weight, happen) => ({ weight, happen });

function badReview(business, shop, ageMs = 0) {
  const { random } = business;
  const review = business.addReview(shop, random.pick([1, 2]), ageMs, random.chance(0.85));
  business.perhapsSoon(shop, () => business.settle(review));
}

/** `weight` is how often each is drawn. One that finds nothing to act on does nothing. */
export const HAPPENINGS = {
  badReview: weighted(6, (business, shop) => badReview(business, shop)),
  lateBadReview: weighted(2, (business, shop) => badReview(business, shop, business.random.pick([1, 8, 25]) * DAY)),
  goodReview: weighted(2, (business, shop) => business.addReview(shop, 5)),
  importedReview: weighted(1, (business, shop) => business.addReview(shop, 1, 200 * DAY)),

  flood: weighted(1, (business, shop) => {
    for (let left = business.random.pick([3, 7, 14]); left > 0; left--) business.addReview(shop, 1);
  }),

  lowerReview: weighted(4, (business, shop) => {
    const review = business.reviewAt(shop, (each) => isUntouched(each) && each.rating > 1);
    if (!review) return;
    const rating = review.rating === 2 ? 1 : business.random.pick([1, 2]);
    business.worsen(shop, review, rating, `a review falls from ${review.rating} to ${rating}`);
    business.perhapsSoon(shop, () => business.settle(review));
  }),

  addText: weighted(2, (business, shop) => {
    const review = business.reviewAt(shop, (each) => isUntouched(each) && each.rating <= 2 && !each.content);
    if (review) business.worsen(shop, review, review.rating, "a bad review gets text");
  }),

  removeReview: weighted(1, (business, shop) => {
    const review = business.reviewAt(shop, (each) => business.isQuotable(each) && each.content !== "Better now.");
    if (review) business.removeReview(shop, review);
  }),

  vanishAndReturn: weighted(3, (business, shop) => {
    const review = business.reviewAt(
      shop,
      (each) => business.isQuotable(each) && business.standing("bad_reviews", each.authorName),
    );
    if (!review) return;
    const { subject, state, contrast, datedAt, at, resumes = at } = business.removeReview(shop, review);
    business.later(shop, [HOUR, 7 * HOUR, 7 * HOUR], () => {
      business.account.reviews.add(review);
      business.end("removed_reviews", subject);
      business.begin("bad_reviews", subject, [shop], "a review comes back", { state, contrast, datedAt, resumes });
    });
  }),

  failListing: weighted(3, (business, shop) => {
    const { account, random } = business;
    // Google's listing is left alone, as submitting it would unlink it from the connected account.
    const site = random.pick(SITES.slice(1));
    const subject = `${shop.name}'s listing on ${site.name}`;
    if (business.standing("failing_listings", subject)) return;
    const state = business.mark(subject);
    account.submit(shop, site, state);
    business.begin("failing_listings", subject, [shop], "a listing fails", { state });
    business.perhapsSoon(shop, () => {
      const mended = business.mark(subject);
      account.submit(shop, site);
      account.listings.get(shop.databaseId).get(site.id).listingUrl = `https://${site.url}/${mended}`;
      business.end("failing_listings", subject, "live again", mended);
    });
  }),

  expireConnection: weighted(2, (business) => {
    const { account, connection, linked, troubles, clock } = business;
    // Signs of a break that come within hours of each other are rightly taken for the same break.
    if (troubles.some(({ subject, endedAt }) => subject === "connection" && clock.now() - endedAt < 6 * HOUR)) return;
    for (const shop of linked) account.expire(connection, shop);
    business.begin("broken_connections", "connection", linked, "the sign-in expires", { state: "CONNECTIVITY_ISSUE" });
    business.perhapsSoon(linked[0], () => {
      for (const shop of linked) account.renew(connection, shop);
      business.end("broken_connections", "connection", "renewed", "CONNECTED");
    });
  }),

  suspend: weighted(1, (business, shop) => {
    const subject = `${shop.name} on Google`;
    if (business.standing("broken_connections", subject)) return;
    const state = business.mark(subject);
    shop.googleVerificationStatus = { status: "SUSPENDED", message: state };
    business.end("profile_changes", subject);
    business.begin("broken_connections", subject, [shop], "suspended", { state });
    business.perhapsSoon(shop, () => {
      const mended = business.mark(subject);
      business.account.verify(shop);
      shop.googleVerificationStatus.message = mended;
      business.end("broken_connections", subject, undefined, mended);
      business.begin("profile_changes", subject, [shop], "verified", { state: mended, contrast: { state, from: 0 } });
    });
  }),

  refusePost: weighted(2, (business, shop) => {
    const { account, random, linked } = business;
    const shops = random.chance(0.3) ? linked : [shop];
    const subject = business.mark();
    const state = business.mark(subject);
    const post = account.addPost(shops, subject);
    account.publishPost(post, state);
    business.begin("refused_posts", subject, shops, "a post is refused", { state });
    business.perhapsSoon(shops[0], () => {
      if (random.chance(0.5)) account.publishPost(post);
      else account.deletePost(post);
      business.end("refused_posts", subject, "published or deleted");
    });
  }),

  changePhone: weighted(3, (business, shop) => {
    const state = business.mark();
    business.end("profile_changes", shop.phone);
    business.account.editLocation(shop, { phone: state });
    business.begin("profile_changes", state, [shop], "a new phone number", {
      state,
      contrast: hasBeenSeen(business, shop),
    });
  }),

  /** Its first review may well be seen before the shop is. */
  openShop: weighted(2, (business) => {
    if (business.shops.size === SHOP_NAMES.length) return;
    const open = () => business.openShop();
    badReview(business, business.random.chance(0.5) ? business.account.quietly(open) : open());
  }),

  archiveShop: weighted(1, (business, shop) => {
    if (business.linked.includes(shop)) return;
    business.account.archive(shop);
    for (const { kind, subject, shops } of business.troubles)
      if (shops.includes(String(shop.databaseId))) business.end(kind, subject);
    business.begin("profile_changes", `${shop.name} archived`, [shop], "archived", {
      contrast: hasBeenSeen(business, shop),
    });
  }),
};
