// The sandbox's simulated provider, made to behave in each of the ways that the real one's documents leave open.

import { Hono } from "hono";
import { DAY, HOUR, iso } from "../../src/lib/clock.ts";
import type { World } from "../../src/lib/http-client.ts";
import { locationIdOf } from "../../src/provider/ids.ts";
import { Account, type NewReview } from "../../src/sandbox/provider/account.ts";
import type { SimLocation } from "../../src/sandbox/provider/bakery.ts";
import { Random } from "../../src/sandbox/provider/random.ts";
import { badRequest, createReads, createRest, Refused } from "../../src/sandbox/provider/rest.ts";
import { matches, ReviewBook, type ReviewFilter, type ReviewOrder } from "../../src/sandbox/provider/review-book.ts";
import { Simulator, type SimulatorOptions } from "../../src/sandbox/provider/simulator.ts";

/** What the provider's documents leave open. The service has to cope with every value. */
export interface Quirks {
  idsParameter: "ids" | "locationIds";
  /** The spelling that is accepted. With "ignored", any is, and reviews come in no useful order. */
  sortOrder: "either" | "array" | "bare" | "ignored";
  /** The HTTP status of a request refused for its wording or its page size. */
  refusal: "400" | "200";
  maxPageSize: number;
  oversizedPage: "clamped" | "refused";
  listsArchived: boolean;
  missingId: "omitted" | "null" | "error";
  rateHeaders: boolean;
  postLagMs: number;
  ignoredFilters: readonly ("ratingFilters" | "dates")[];
  /** The time zone of `startDate` and `endDate`, in hours east of UTC, and whether the last day is included. */
  dateFilter: { offsetHours: number; endInclusive: boolean };
  /** "inflated" is always 3 too many, and "erratic" is wrong by a new amount each time. */
  totalCount: "true" | "absent" | "inflated" | "erratic";
  /** Whether the review lists hold `responses`, as a read by id does. */
  nestsReplies: boolean;
  /** A review field that has a new value on every read, as a signed link does. */
  restlessField: string | null;
  /** How long a new review or location is missing from the lists and their totals. A read by id has it at once. */
  listLagMs: number;
  /** How long the lists go on showing a review or a location as it was before an edit. */
  editLagMs: number;
  /** A location whose own reads answer 401, though the key is good. */
  refusedLocation: number | null;
}

const USUAL_QUIRKS: Quirks = {
  idsParameter: "ids",
  sortOrder: "either",
  refusal: "400",
  maxPageSize: 100,
  oversizedPage: "clamped",
  listsArchived: false,
  missingId: "omitted",
  rateHeaders: true,
  postLagMs: 0,
  ignoredFilters: [],
  dateFilter: { offsetHours: 0, endInclusive: true },
  totalCount: "true",
  nestsReplies: false,
  restlessField: null,
  listLagMs: 0,
  editLagMs: 0,
  refusedLocation: null,
};

class QuirkyReviews extends ReviewBook {
  private lastExcess = 0;

  constructor(
    private readonly quirks: Quirks,
    private readonly random: Random,
    private readonly unlisted: () => Set<string>,
    private readonly asListed: <Result>(read: () => Result) => Result,
  ) {
    super();
  }

  override find(order: ReviewOrder, given: ReviewFilter, limit: number, after?: string) {
    const filter = this.inOwnZone(given);
    const unlisted = this.unlisted();
    const isUnsorted = this.quirks.sortOrder === "ignored" && filter.location === undefined;
    return this.asListed(() => {
      const found = isUnsorted
        ? this.byDescendingId(filter, after)
        : super.find(order, filter, limit + unlisted.size, after);
      return found
        .filter(({ review }) => !unlisted.has(review.id))
        .slice(0, limit)
        .map(({ key, review }) => ({ key, review: { ...review } }));
    });
  }

  override count(given: ReviewFilter) {
    const filter = this.inOwnZone(given);
    const unlisted = [...this.unlisted()].flatMap((id) => this.byId.get(id) ?? []);
    const total = this.asListed(
      () => super.count(filter) - unlisted.filter((review) => matches(review, filter)).length,
    );
    if (this.quirks.totalCount !== "erratic") return this.quirks.totalCount === "inflated" ? total + 3 : total;
    // From 1 to 50, and never the same twice running.
    this.lastExcess = ((this.lastExcess + this.random.below(49)) % 50) + 1;
    return total + this.lastExcess;
  }

  private byDescendingId(filter: ReviewFilter, after?: string) {
    return [...this.byId.values()]
      .filter((review) => matches(review, filter) && (!after || review.id < after))
      .map((review) => ({ key: review.id, review }))
      .sort((a, b) => (a.key < b.key ? 1 : -1));
  }

  private inOwnZone(filter: ReviewFilter): ReviewFilter {
    const { offsetHours, endInclusive } = this.quirks.dateFilter;
    const earlier = (time: string | undefined, ms: number) => time && iso(Date.parse(time) - offsetHours * HOUR - ms);
    return { ...filter, from: earlier(filter.from, 0), before: earlier(filter.before, endInclusive ? 0 : DAY) };
  }
}

class QuirkyAccount extends Account {
  override readonly reviews: ReviewBook;
  /** The reviews and locations made since `populate`, oldest first. */
  private readonly additions: { id: string; at: number }[] = [];
  /** The edits that the lists may not show yet, oldest first, each with the values that it replaced. */
  private edits: { record: object; before: object; at: number }[] = [];
  private readonly postedAt = new Map<string, number>();

  constructor(
    private readonly quirks: Quirks,
    readsRandom: Random,
    ...usual: ConstructorParameters<typeof Account>
  ) {
    super(...usual);
    this.reviews = new QuirkyReviews(
      quirks,
      readsRandom,
      () => this.unlisted(),
      (read) => this.asListed(read),
    );
  }

  /** What this makes is never too new to be listed. */
  override populate(size: { locations: number; reviews: number }) {
    const earlier = this.additions.length;
    const locations = super.populate(size);
    this.additions.length = earlier;
    return locations;
  }

  override addLocation(number?: number) {
    return this.noteAddition(super.addLocation(number));
  }

  override addReview(location: SimLocation, fields?: NewReview) {
    return this.noteAddition(super.addReview(location, fields));
  }

  override editReview(...[review, fields]: Parameters<Account["editReview"]>) {
    this.noteEdit(review, fields);
    super.editReview(review, fields);
  }

  override editLocation(...[location, fields, event]: Parameters<Account["editLocation"]>) {
    this.noteEdit(location, fields);
    super.editLocation(location, fields, event);
  }

  override addPost(locations: SimLocation[], name: string) {
    const post = super.addPost(locations, name);
    if (!this.isQuiet) this.postedAt.set(post.id, this.clock.now());
    return post;
  }

  override listedLocations() {
    const unlisted = this.unlisted();
    return this.asListed(() => {
      const all = this.quirks.listsArchived ? [...this.locations.values()] : super.listedLocations();
      return all.filter(({ id }) => !unlisted.has(id)).map((location) => ({ ...location }));
    });
  }

  override listedPosts() {
    return super
      .listedPosts()
      .filter(({ id }) => (this.postedAt.get(id) ?? 0) + this.quirks.postLagMs <= this.clock.now());
  }

  private noteEdit(record: object, fields: object) {
    if (this.quirks.editLagMs === 0) return;
    const before = Object.fromEntries(Object.keys(fields).map((field) => [field, Reflect.get(record, field)]));
    this.edits.push({ record, before, at: this.clock.now() });
  }

  /** Undoes the edits that the lists do not show yet, for as long as `read` takes. */
  private asListed<Result>(read: () => Result): Result {
    this.edits = this.edits.filter(({ at }) => at + this.quirks.editLagMs > this.clock.now());
    const current = this.edits.map(({ record }) => ({ record, values: { ...record } }));
    for (const { record, before } of this.edits.toReversed()) Object.assign(record, before);
    const result = read();
    for (const { record, values } of current) Object.assign(record, values);
    return result;
  }

  private noteAddition<Added extends { id: string }>(record: Added) {
    this.additions.push({ id: record.id, at: this.clock.now() });
    return record;
  }

  /** The ids of the reviews and locations that are too new to be listed. */
  private unlisted() {
    const { listLagMs } = this.quirks;
    if (listLagMs === 0) return new Set<string>();
    const firstNew = this.additions.findLastIndex(({ at }) => at + listLagMs <= this.clock.now()) + 1;
    return new Set(this.additions.slice(firstNew).map(({ id }) => id));
  }
}

/** Refuses the request, or rewrites it into the one that the usual provider would answer in the same way. */
function reword({ pathname: path, searchParams: query }: URL, quirks: Quirks, account: Account): void {
  const location = Number(locationIdOf(decodeURIComponent(/^\/locations\/([^/]+)\//.exec(path)?.[1] ?? "")));
  if (location === quirks.refusedLocation && account.locations.has(location))
    throw new Refused(401, "SY90001: Not authorized for this resource");

  if (path === "/locations-by-ids") query.set("ids", query.get(quirks.idsParameter) ?? "");
  const order = query.get("sortOrder");
  if (order && quirks.sortOrder === (order.startsWith("[") ? "bare" : "array")) throw badRequest("sortOrder");

  const maximum = path.endsWith("/posts") ? 50 : quirks.maxPageSize;
  if (/^\/(locations|rollup_interactions|connected-accounts)$|(reviews|posts)$/.test(path)) {
    const parameter = /(accounts|posts)$/.test(path) ? "perPage" : "first";
    const size = Number(query.get(parameter) ?? 20);
    if (size > maximum && quirks.oversizedPage === "refused") throw badRequest("the page size");
    query.set(parameter, String(Math.min(size, maximum)));
  }
  for (const filter of quirks.ignoredFilters)
    for (const parameter of filter === "dates" ? ["startDate", "endDate"] : [filter]) query.delete(parameter);
}

function quirkyReads(account: Account, quirks: Quirks): Hono {
  const usual = createReads(account).onError((error) => {
    throw error;
  });
  let restlessValues = 0;

  function addRestless(review) {
    if (quirks.restlessField)
      review[quirks.restlessField] = `https://pictures.example/a.png?signature=${++restlessValues}`;
  }

  function withMissing(found, ids: string[]) {
    if (found.length === ids.length || quirks.missingId === "omitted") return found;
    if (quirks.missingId === "error") throw new Refused(404, "SY30036:Resource not found");
    return ids.map((id) => found.find((record) => record.id === id) ?? null);
  }

  function alter(data, query: URLSearchParams) {
    const idsIn = (parameter: string) => JSON.parse(query.get(parameter) ?? "");
    const { getLocationsByIds, interactionDetails: details, rollupInteractions, interactions } = data;
    if (getLocationsByIds) data.getLocationsByIds = withMissing(getLocationsByIds, idsIn("ids"));
    if (details) {
      details.interactions.forEach(addRestless);
      details.interactions = withMissing(details.interactions, idsIn("interactionIds"));
    }
    const page = rollupInteractions ?? interactions;
    if (!page) return;
    if (quirks.totalCount === "absent") page.totalCount = undefined;
    for (const { node } of page.edges) {
      if (quirks.nestsReplies) node.responses = account.reviews.byId.get(node.id)?.responses;
      addRestless(node);
    }
  }

  return new Hono().get("*", async (c) => {
    const url = new URL(c.req.url);
    reword(url, quirks, account);
    const answer = await usual.request(url.href);
    if (!answer.ok) return c.notFound();
    // Parsing each page again would slow the many tests that use none of these quirks.
    const altersBody =
      quirks.restlessField || quirks.nestsReplies || quirks.missingId !== "omitted" || quirks.totalCount === "absent";
    if (!altersBody) return c.newResponse(answer.body, answer);
    const body = JSON.parse(await answer.text());
    alter(body.data, url.searchParams);
    return c.json(body);
  });
}

interface Options extends SimulatorOptions {
  quirks?: Partial<Quirks>;
  /** Which customer this is, from 1. Two customers share no account id, location number or review id. */
  account?: number;
}

export class QuirkySimulator extends Simulator {
  override readonly account: QuirkyAccount;
  override readonly rest: Hono;
  /** Read on every request, so that the provider can change its ways in the middle of a run. */
  readonly quirks: Quirks;

  constructor(world: World, { seed, limits, quirks: given, account: ordinal = 1 }: Options) {
    super(world, { seed, limits });
    const quirks = { ...USUAL_QUIRKS, ...given };
    const history = new Random(ordinal === 1 ? seed : `account ${ordinal} ${seed}`);
    const send = (payload) => this.webhooks.send(payload);
    this.quirks = quirks;
    this.account = new QuirkyAccount(quirks, new Random(`reads ${seed}`), world.clock, history, send, ordinal);

    const limited = createRest(quirkyReads(this.account, quirks), world.clock, this.key, limits);
    this.rest = new Hono().all("*", async (c) => {
      const answer = await limited.fetch(c.req.raw);
      const { status, headers } = answer;
      if (quirks.rateHeaders && status !== 400) return answer;
      const kept = [...headers].filter(([name]) => quirks.rateHeaders || !name.startsWith("x-ratelimit"));
      return new Response(answer.body, { status: status === 400 ? Number(quirks.refusal) : status, headers: kept });
    });
  }
}
