// Everything that the views of the shops read. It is given the shops that may be shown, so no view has to remember them.
// Reads and deliveries share this thread, so whatever grows with the account gives way as it goes.

import { setImmediate as giveWay } from "node:timers/promises";
import { and, desc, eq, gte, inArray, isNotNull, isNull, lt, min, not, or, type SQL, sql } from "drizzle-orm";
import { among, countOf } from "../../db/queries.ts";
import {
  type AlertRow,
  alerts,
  type ChangeRow,
  changes,
  fieldOf,
  isFailingListing,
  listings,
  locations,
  type ReviewRow,
  reviewResponses,
  reviews,
} from "../../db/schema.ts";
import { type Destination, termsOf } from "../../delivery/destination.ts";
import { destinationRow } from "../../delivery/destination-state.ts";
import { isNamedIn, shopById } from "../../delivery/shops.ts";
import { fatesAtTakers } from "../../explain/alert-fates.ts";
import type { Sources } from "../../explain/entries.ts";
import { type FateWithReason, HAS_LEFT } from "../../explain/verdicts.ts";
import { type DismissedTrouble, dismissedTroubles, type OpenTrouble, openTroubles } from "../../figures/open.ts";
import type { Period } from "../../figures/periods.ts";
import {
  type Figures,
  figuresOf,
  isAnswered,
  isBad,
  totalOf,
  unansweredAt,
  unansweredBadAt,
} from "../../figures/reviews.ts";
import { Refusal } from "../../lib/errors.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { placeOf } from "../../messages/lookups.ts";
import { wordsOf } from "../../mirror/resources/reviews/records.ts";

/** `place` is the name that it has in every message and view. */
export type Shop = Omit<typeof locations.$inferSelect, "record"> & { place: string; street: string | null };
export type Review = ReviewRow & { isAnswered: boolean; replies: (typeof reviewResponses.$inferSelect)[] };
export type Listing = typeof listings.$inferSelect & { isFailing: boolean };
export type Reader = Destination & { isDisabled: boolean; isFailing: boolean };

export interface Range {
  offset: number;
  limit: number;
}

/** Some rows of a list, and how many it has in all. */
export interface Part<Row> {
  rows: Row[];
  total: number;
}

export interface ReviewFilter {
  shop?: Shop | undefined;
  stars?: number | "bad" | undefined;
  isUnanswered?: boolean;
  isRemoved?: boolean;
  /** Each must be in the title, the text or the author's name. */
  words?: string[];
  period?: Period | undefined;
}

const BY_NAME = new Intl.Collator("en", { numeric: true });
const SLICE_ROWS = 4000;
const rowid = sql<number>`${reviews}.rowid`;

/** LIKE is the quicker, but knows the cases of ASCII only. */
function contains(text: SQL, word: string): SQL {
  if (/^[ -~]*$/.test(word)) return sql`${text} LIKE ${`%${word.replace(/[\\%_]/g, "\\$&")}%`} ESCAPE '\\'`;
  const eitherCase = word.replace(/[\p{L}*?[]/gu, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
  return sql`${text} GLOB ${`*${eitherCase}*`}`;
}

/** Few reviews have a title, and parsing every record would take most of a search's time. */
const title = sql`iif(${reviews.record} GLOB '*"title":"*', ${fieldOf(reviews.record, "title")}, NULL)`;

function matching({ shop, stars, isUnanswered, isRemoved, words = [], period }: ReviewFilter): SQL | undefined {
  const texts = [sql`${reviews.content}`, sql`${reviews.author_name}`, title];
  return and(
    shop && eq(reviews.location_id, shop.id),
    isRemoved ? isNotNull(reviews.deleted_at) : isNull(reviews.deleted_at),
    stars === "bad" ? isBad : stars ? eq(reviews.rating, stars) : undefined,
    isUnanswered ? not(isAnswered) : undefined,
    period && and(gte(reviews.posted_at, period.from), lt(reviews.posted_at, period.to)),
    ...words.map((word) => or(...texts.map((text) => contains(text, word)))),
  );
}

type Found = [rowid: number, at: string];
const newestFirst = (a: Found, b: Found): number => (a[1] === b[1] ? b[0] - a[0] : a[1] < b[1] ? 1 : -1);

export class Queries {
  private readonly sources: Sources;
  private readonly store: Sources["store"];
  private readonly shown: string[] | null;

  /** With null, every shop may be shown, and so may what belongs to none. */
  constructor(sources: Sources, shown: string[] | null) {
    this.sources = sources;
    this.store = sources.store;
    this.shown = shown;
  }

  private isShown(shop: Parameters<typeof among>[0]): SQL | undefined {
    return this.shown ? among(shop, this.shown) : undefined;
  }

  placeOf(id: string): string {
    return placeOf(this.store, id);
  }

  /** By name, with those that are archived or removed. */
  shops(where?: SQL): Shop[] {
    return this.store.db
      .select({ shop: locations, street: fieldOf(locations.record, "street") })
      .from(locations)
      .where(and(this.isShown(locations.id), where))
      .orderBy(locations.deleted_at)
      .all()
      .map(({ shop, street }) => ({ ...shop, street, place: this.placeOf(shop.id) }))
      .sort((a, b) => BY_NAME.compare(a.place, b.place));
  }

  /** By its number, or else its store id, which a removed shop may have had before a live one. */
  shop(typed: string): Shop {
    const named = this.shops(or(eq(locations.id, typed), sql`${locations.store_id} = ${typed} COLLATE NOCASE`));
    const shop = named.find(({ id }) => id === typed) ?? named.find(({ deleted_at }) => !deleted_at) ?? named[0];
    if (shop) return shop;
    if (this.shown) throw new Refusal(404, "none of your shops has that number or store id.");
    throw new Refusal(404, `no shop has the number or store id "${typed}". Look for it among the shops.`);
  }

  shopOf({ location_id }: AlertRow): Shop | undefined {
    return this.shops(eq(locations.id, location_id ?? ""))[0];
  }

  /** For each period, the total of these shops. */
  async figures(shops: Shop[], periods: Period[]): Promise<Figures[]> {
    const byShop: Figures[][] = [];
    for (const { id } of shops) {
      await giveWay();
      byShop.push(periods.map((period) => figuresOf(this.store, id, period)));
    }
    return periods.map((_, index) => totalOf(byShop.flatMap((figures) => figures[index] ?? [])));
  }

  unanswered({ id }: Shop): number {
    return unansweredAt(this.store, id);
  }

  unansweredBad(shop?: Shop): number {
    const all = (): { id: string }[] =>
      this.store.db.select({ id: locations.id }).from(locations).where(this.isShown(locations.id)).all();
    return unansweredBadAt(
      this.store,
      (shop ? [shop] : all()).map(({ id }) => id),
    );
  }

  firstReviewAt({ id }: Shop): string | null {
    const isLiveHere = and(eq(reviews.location_id, id), isNull(reviews.deleted_at));
    return (
      this.store.db
        .select({ at: min(reviews.posted_at) })
        .from(reviews)
        .where(isLiveHere)
        .get()?.at ?? null
    );
  }

  /** Worst first. */
  troubles(shop?: Shop): OpenTrouble[] {
    return this.at(shop, openTroubles(this.store, Date.parse(this.store.stamp())));
  }

  dismissed(shop?: Shop): DismissedTrouble[] {
    return this.at(shop, dismissedTroubles(this.store, Date.parse(this.store.stamp())));
  }

  private at<Trouble extends OpenTrouble>(shop: Shop | undefined, all: Trouble[]): Trouble[] {
    const shops = shop ? [shop.id] : this.shown;
    return shops ? all.filter(({ location_id }) => shops.includes(location_id ?? "")) : all;
  }

  /** One of another shop gets the same refusal as one that does not exist. */
  alert(id: number): AlertRow {
    const isWanted = and(this.isShown(alerts.location_id), eq(alerts.id, id));
    const alert = this.store.db.select().from(alerts).where(isWanted).get();
    if (!alert) throw new Refusal(404, "there is no such alert at these shops. It may have closed long ago.");
    return alert;
  }

  /** The words of the review that it is about, or an empty string. */
  quoteOf({ resource, resource_id }: OpenTrouble): string {
    const review = resource === "review" && this.review(resource_id);
    return review ? wordsOf(objectOf(parseJson(review.record))) : "";
  }

  fatesOf({ id }: { id: number }): FateWithReason[] {
    return fatesAtTakers(this.sources, id).filter(({ reason }) => reason !== HAS_LEFT);
  }

  isReader(name: string): boolean {
    return this.sources.forwarder.destinations.some((each) => each.name === name && each.role === "reader");
  }

  /** One shop's are read by its index. Those of all are read in the table's own order, which is the quickest. */
  private *slices({ shop }: ReviewFilter): Generator<SQL | undefined> {
    if (shop) return yield undefined;
    const last =
      this.store.db
        .select({ last: sql<number>`max(${rowid})` })
        .from(reviews)
        .get()?.last ?? 0;
    for (let after = 0; after < last; after += SLICE_ROWS)
      yield sql`${rowid} > ${after} AND ${rowid} <= ${after + SLICE_ROWS}`;
  }

  /** The newest first, or the last to be removed. */
  async reviews(filter: ReviewFilter, { offset, limit }: Range): Promise<Part<Review>> {
    const where = and(this.isShown(reviews.location_id), matching(filter));
    const at = sql`coalesce(${filter.isRemoved ? reviews.deleted_at : reviews.posted_at}, '')`;
    let newest: Found[] = [];
    let total = 0;
    for (const slice of this.slices(filter)) {
      await giveWay();
      const table = slice ? sql`${reviews} NOT INDEXED` : reviews;
      const found = this.store.db.values<Found>(sql`SELECT ${rowid}, ${at} FROM ${table} WHERE ${and(slice, where)}`);
      const oldestKept = newest[offset + limit - 1];
      const newer = oldestKept ? found.filter((each) => newestFirst(each, oldestKept) < 0) : found;
      newest = [...newest, ...newer].sort(newestFirst).slice(0, offset + limit);
      total += found.length;
    }
    return { total, rows: newest.slice(offset).flatMap(([row]) => this.reviewWhere(eq(rowid, row)) ?? []) };
  }

  review(id: string): Review | undefined {
    return this.reviewWhere(eq(reviews.id, id));
  }

  private reviewWhere(where: SQL): Review | undefined {
    const { db } = this.store;
    const isWanted = and(this.isShown(reviews.location_id), where);
    const review = db.select().from(reviews).where(isWanted).get();
    if (!review) return undefined;
    const isItsReply = and(eq(reviewResponses.review_id, review.id), isNull(reviewResponses.deleted_at));
    const replies = db.select().from(reviewResponses).where(isItsReply).orderBy(reviewResponses.posted_at).all();
    return { ...review, replies, isAnswered: countOf(this.store, reviews, and(where, isAnswered)) > 0 };
  }

  /** Newest first. */
  edits({ id }: Shop, of: "reviews" | "profile", { offset, limit }: Range): Part<ChangeRow> {
    const { db } = this.store;
    const isOfReview = and(
      inArray(changes.resource_id, db.select({ id: reviews.id }).from(reviews).where(eq(reviews.location_id, id))),
      or(...["rating", "title", "content"].map((field) => sql`${changes.previous} -> ${field} NOT NULL`)),
    );
    const isOfProfile = and(eq(changes.resource_id, id), eq(changes.type, "location.updated"));
    const where = and(isNotNull(changes.previous), of === "reviews" ? isOfReview : isOfProfile);
    const rows = db.select().from(changes).where(where).orderBy(desc(changes.id)).limit(limit).offset(offset).all();
    return { rows, total: countOf(this.store, changes, where) };
  }

  /** Those that fail come first. */
  listings({ id }: Shop): Listing[] {
    const isFailing = isFailingListing(sql`${listings.sync_status}`, sql`${listings.action_required}`);
    return this.store.db
      .select({ listing: listings, isFailing })
      .from(listings)
      .where(and(eq(listings.location_id, id), isNull(listings.deleted_at)))
      .orderBy(desc(isFailing), listings.site_name)
      .all()
      .map(({ listing, isFailing }) => ({ ...listing, isFailing: Boolean(isFailing) }));
  }

  /** `areSomeHeld` if a fault in the settings keeps anyone off the list. */
  readers({ id }: Shop): { readers: Reader[]; areSomeHeld: boolean } {
    const { store, forwarder } = this.sources;
    const here = shopById(store, id);
    const readers = forwarder.destinations
      .filter(({ role, stream }) => role === "reader" && ["changes", "events"].includes(stream))
      .flatMap((each) => termsOf(each).map((terms) => ({ ...each, ...terms })))
      .filter(({ locations }) => isNamedIn(locations, here))
      .map((each) => {
        const row = destinationRow(store, each.name);
        return { ...each, isDisabled: Boolean(row?.disabled), isFailing: row?.failing_since_ms != null };
      });
    return { readers, areSomeHeld: forwarder.faults().length > 0 };
  }
}
