// The shops, and the record of what went wrong at them.
//
// Every author, text and reason is a marker such as "m12x", so a message shows which trouble it is about.

import { DAY, HOUR, iso, MINUTE, SECOND } from "../../src/lib/clock.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { assess } from "./reviews.ts";
import { stateOf, stateOfEvent } from "./states.ts";

export const MARKER = /\bm\d+x\b/g;
export const STORE_IDS = ["N-1", "S-2", "N-3", "S-4", "N-5"];

/** Each is in one shop's street, and in its name unless it shares that. */
const SHOP_WORDS = ["Alder", "Birch", "Cedar", "Damson", "Elder"];

/** One state of one thing that is wrong at one shop. When it gets better or worse, another begins. Times are true ones. */
export interface Trouble {
  /** A kind of alert, or "routine" for a change that only a reader with no `alerts` key hears of. */
  kind: string;
  /** What it is about. Messages are counted by kind, subject and shop. */
  subject: string;
  shop: string;
  /** A connection can be broken in several ways at once. */
  cause?: string;
  what: string;
  at: number;
  endedAt: number;
  /** The states that show it to a read, and that show its end. There is none for an absence. */
  state?: string;
  endState?: string;
  /** The webhooks that are proof of it with no read, and the one that proves its end. */
  events?: string[];
  endEvent?: string;
  /** It is worse than another if any of these numbers is higher. */
  badness: number[];
  /** What a message about it must give. */
  stars?: number;
  reason?: string;
  words?: string[];
  /** It is news only to someone who saw this state before it began. */
  contrast?: string;
  /** A review's date. One that is recent is news without a contrast. */
  datedAt?: number;
  /** It is this earlier trouble, come back no worse. */
  resumes?: Trouble;
  /** It is told, but there is nothing to wait for. */
  neverOpens?: boolean;
  /** Whether it counts depends on the order in which the service learns of things. */
  isOptional?: boolean;
  /** It no longer qualifies, by an edit or by new rules. */
  wasRaised?: boolean;
  /** It began or ended with a change of `stars` or `words`. */
  isFoundByRules?: boolean;
  isEndedByRules?: boolean;
  /** A read may take the refused reply that began it for an answer at first. */
  maySeemAnswered?: boolean;
}

export const numberOf = (shop) => String(shop.databaseId);

/** For a row of `open_alerts`. */
export function subjectOfAlert({ resource_id, what, url }, { subjects }) {
  const [marker] = `${what} ${url}`.match(MARKER) ?? [resource_id];
  return subjects.get(marker) ?? "connection";
}

export class Business {
  troubles: Trouble[] = [];
  /** By number: its `word`, its `storeId`, and the `state` that shows it to a read. */
  shops = new Map();
  /** For each marker and each review's id, the subject that it belongs to. */
  subjects = new Map();
  /** For each review, its `shop` and the `versions` that it has had. */
  reviews = new Map();
  /** The `[alerts]` settings. */
  rules = { stars: 2, words: [] };
  /** When the last thing that is planned will have happened. */
  busyUntil = 0;

  private markers = 0;

  constructor(
    readonly account,
    readonly clock,
    readonly note: (line: string) => void,
  ) {
    this.random = account.random;
  }

  /** The first two shops share a connected account, and are never archived. */
  populate({ shops, namesakes, reviews }) {
    const { account, random } = this;
    this.namesakes = namesakes;
    this.linked = Array.from({ length: shops }, () => this.openShop()).slice(0, 2);
    this.connection = account.connect(this.linked[0]);
    for (const shop of this.linked) this.googleListing(shop).connectedAccountId = this.connection.connectedAccountId;
    for (let left = reviews; left > 0; left--) {
      const ageMs = (40 + random.below(400)) * DAY;
      this.addReview(this.anyShop(), 1 + random.below(5), { ageMs, hasText: random.chance(0.8) });
    }
  }

  anyShop() {
    return this.random.pick([...this.account.locations.values()].filter(({ archived }) => !archived));
  }

  googleListing(shop) {
    return this.account.listings.get(shop.databaseId).get(SITES[0].id);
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

  /** Half of the time. It may be before a read can have seen the step before. */
  perhapsSoon(shop, act) {
    if (this.random.chance(0.5)) this.later(shop, [20 * SECOND, 10 * MINUTE, HOUR, 5 * HOUR], act);
  }

  /** The troubles that have these values and have not ended. */
  standing(values: Partial<Trouble>) {
    const wanted = Object.entries({ ...values, endedAt: Infinity });
    return this.troubles.filter((trouble) => wanted.every(([key, value]) => trouble[key] === value));
  }

  begin(kind, subject, shop, what, details: Partial<Trouble>) {
    const identity = { kind, subject, shop: numberOf(shop), cause: details.cause };
    this.end(identity, undefined, { endState: details.state });
    this.troubles.push({ badness: [], ...details, ...identity, what, at: this.clock.now(), endedAt: Infinity });
    this.note(`${subject}: ${what} at ${this.shops.get(identity.shop).word}`);
  }

  /** Records a trouble that is over at the provider, and that the service may yet find in its mirror. */
  mayLinger(kind, subject, shop, what, details: Partial<Trouble>) {
    const at = this.clock.now();
    this.troubles.push({ ...details, kind, subject, shop: numberOf(shop), what, at, endedAt: at, isOptional: true });
  }

  end(values: Partial<Trouble>, how = undefined, details: Partial<Trouble> = {}) {
    const ended = this.standing(values);
    for (const trouble of ended) Object.assign(trouble, details, { endedAt: this.clock.now() });
    if (how) for (const subject of new Set(ended.map((each) => each.subject))) this.note(`${subject}: ${how}`);
  }

  /** Sends a webhook about a shop's connection, and returns the state that stands for it. */
  announce(event, shop, reason = undefined) {
    this.account.announceConnection(event, shop, this.connection, reason);
    return stateOfEvent({ event, location_id: numberOf(shop), timestamp: iso(this.clock.now()).replace(/\.\d+/, "") });
  }

  openShop() {
    const index = this.shops.size;
    const [word, storeId] = [SHOP_WORDS[index], STORE_IDS[index]];
    const shop = this.account.addLocation();
    Object.assign(shop, { name: index < this.namesakes ? "Kettle" : word, street: `1 ${word} Lane`, storeId });
    this.shops.set(numberOf(shop), { word, storeId, state: stateOf(shop, "existence") });
    this.note(`${word} opens, as ${storeId}`);
    return shop;
  }

  /** The author's name is the review's subject, and its link holds that too. */
  addReview(shop, rating, { ageMs = 0, hasText = true, canRespond = true, ending = "" } = {}) {
    const subject = this.mark();
    const review = this.account.addReview(shop, {
      rating,
      postedAt: this.clock.now() - ageMs,
      authorName: subject,
      permalink: `https://reviews.example/${subject}`,
      content: hasText ? this.mark(subject) + ending : "",
      canRespond,
    });
    this.subjects.set(review.id, subject);
    assess(this, shop, review, `a ${rating}-star review`);
    return review;
  }
}
