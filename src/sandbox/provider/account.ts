import { type Clock, DAY, iso } from "../../lib/clock.ts";
import type { EventType } from "../../provider/events.ts";
import * as bakery from "./bakery.ts";
import { envelope, interaction, type Payload, submission } from "./payloads.ts";
import type { Random } from "./random.ts";
import { ReviewBook } from "./review-book.ts";

export type Stats = { stats: { name: string; value: number; delta: number }[] };

/** Keeps the location and post numbers of two accounts apart. */
const NUMBERS_PER_ACCOUNT = 100_000;

/** What is true at the provider. Each edit emits the event that the provider is documented to send, if any. */
export class Account {
  readonly locations = new Map<number, bakery.SimLocation>();
  /** By location, then by site. */
  readonly listings = new Map<number, Map<number, bakery.SimListing>>();
  readonly reviews = new ReviewBook();
  readonly posts = new Map<string, bakery.SimPost>();

  readonly connections = new Map<string, bakery.SimConnection>();

  readonly id: number;

  protected isQuiet = false;
  private postsMade = 0;
  private locationsMade = 0;

  constructor(
    protected readonly clock: Clock,
    readonly random: Random,
    private readonly onEvent: (payload: Payload) => void,
    /** Which of the provider's customers this is, from 1. */
    private readonly ordinal = 1,
  ) {
    this.id = bakery.ACCOUNT_ID + ordinal - 1;
  }

  /** The provider's list leaves out archived locations. */
  listedLocations(): bakery.SimLocation[] {
    return [...this.locations.values()].filter(({ archived }) => !archived);
  }

  listedPosts(): bakery.SimPost[] {
    return [...this.posts.values()];
  }

  /** Makes edits whose webhooks are never sent. */
  quietly<T>(edit: () => T): T {
    const wasQuiet = this.isQuiet;
    this.isQuiet = true;
    const result = edit();
    this.isQuiet = wasQuiet;
    return result;
  }

  /** Quietly builds a business with a past. A third of its reviews have been answered. */
  populate(size: { locations: number; reviews: number }): bakery.SimLocation[] {
    return this.quietly(() => {
      const locations = Array.from({ length: size.locations }, () => this.addLocation());
      if (locations[0]) this.connect(locations[0]);
      for (const location of locations) this.publishPost(this.addPost([location], "Opening hours"));
      for (let left = size.reviews; left > 0; left--) {
        const postedAt = this.clock.now() - 10 * DAY - Math.round((left / size.reviews) * 1000 * DAY);
        const review = this.addReview(this.random.pick(locations), { postedAt });
        if (left % 3 === 0) this.reply(review, "Thank you for telling us.", postedAt + DAY);
      }
      return locations;
    });
  }

  addLocation(number?: number): bakery.SimLocation {
    const index = this.locationsMade++;
    let next = 7001 + (this.ordinal - 1) * NUMBERS_PER_ACCOUNT + index;
    while (this.listings.has(next)) next++;
    const location = bakery.newLocation(number ?? next, index, this.id);
    const { databaseId } = location;
    this.locations.set(databaseId, location);
    this.listings.set(databaseId, new Map(bakery.SITES.map((site) => [site.id, bakery.newListing(databaseId, site)])));
    this.editLocation(location, {}, "profile.created");
    return location;
  }

  editLocation(
    location: bakery.SimLocation,
    fields: Partial<bakery.SimLocation>,
    event: EventType = "profile.updated",
  ): void {
    Object.assign(location, fields, { updatedAt: iso(this.clock.now()) });
    const changed = event === "profile.updated" && { changed_fields: Object.keys(fields) };
    this.announce(event, location.databaseId, { source: "user", ...changed });
  }

  archive(location: bakery.SimLocation): void {
    this.editLocation(location, { archived: true }, "profile.deleted");
  }

  verify(location: bakery.SimLocation): void {
    location.googleVerificationStatus = { status: "VERIFIED", message: null };
    const data = { platform: "google", connected_account_id: null };
    this.announce("connection.google_verification_verified", location.databaseId, data);
  }

  /** With an error, the listing fails. Without, it goes live. */
  submit({ databaseId }: bakery.SimLocation, site: bakery.Site, error: string | null = null): void {
    const listingUrl = error ? null : `https://${site.url}/kettle-and-crumb-${databaseId}`;
    const listing = {
      ...bakery.newListing(databaseId, site),
      syncStatus: error ? "FAILED" : "SYNCED",
      syncIssue: error,
    };
    this.listings.get(databaseId)?.set(site.id, { ...listing, listingUrl, lastUpdate: iso(this.clock.now()) });
    this.emit(submission(databaseId, site, error, listingUrl));
  }

  addReview(
    { databaseId }: bakery.SimLocation,
    { rating = this.random.pick([1, 2, 3, 4, 4, 5, 5, 5]), postedAt = this.clock.now(), ...fields }: NewReview = {},
  ): bakery.SimReview {
    const review = { ...bakery.newReview(this.random, databaseId, iso(postedAt), rating), ...fields };
    this.reviews.add(review);
    this.emit(interaction(this.clock.now(), review));
    return review;
  }

  editReview(review: bakery.SimReview, fields: Partial<Pick<bakery.SimReview, "rating" | "content">>): void {
    this.emit(interaction(this.clock.now(), Object.assign(review, fields)));
  }

  /** Answers the review, or edits its answer. */
  reply(review: bakery.SimReview, content: string, repliedAt = this.clock.now()): bakery.SimReply {
    const [earlier] = review.responses;
    const reply = earlier
      ? { ...earlier, content, editedResponse: true }
      : bakery.newReply(this.random.uuid(), content, iso(repliedAt));
    this.reviews.setReplies(review, [reply]);
    this.emit(interaction(this.clock.now(), review, reply));
    return reply;
  }

  addPost(locations: bakery.SimLocation[], name: string): bakery.SimPost {
    const post = bakery.newPost(
      9001 + (this.ordinal - 1) * NUMBERS_PER_ACCOUNT + this.postsMade++,
      locations.map(({ databaseId }) => databaseId),
      name,
    );
    this.posts.set(post.id, post);
    this.announcePost("local_post.created", post);
    return post;
  }

  /** With an error, Google rejects the post. */
  publishPost(post: bakery.SimPost, error: string | null = null): void {
    post.status = error ? "ERROR" : "SUCCESS";
    post.publishDetails = [{ site: "GOOGLE", status: error ? "ERROR" : "PUBLISHED", submissionError: error }];
    this.announcePost(error ? "local_post.rejected" : "local_post.published", post);
  }

  deletePost(post: bakery.SimPost): void {
    this.posts.delete(post.id);
    this.announcePost("local_post.deleted", post);
  }

  connect(location: bakery.SimLocation): bakery.SimConnection {
    const connection = bakery.newConnection(this.random.uuid(), this.id);
    this.connections.set(connection.connectedAccountId, connection);
    const google = this.listings.get(location.databaseId)?.get(bakery.SITES[0].id);
    if (google) google.connectedAccountId = connection.connectedAccountId;
    this.announceConnection("connection.location_connected", location, connection);
    return connection;
  }

  renew(connection: bakery.SimConnection, location: bakery.SimLocation): void {
    Object.assign(connection, { status: "CONNECTED", connectivityIssue: null });
    this.announceConnection("connection.location_connected", location, connection);
  }

  expire(connection: bakery.SimConnection, location: bakery.SimLocation): void {
    connection.status = "CONNECTIVITY_ISSUE";
    connection.connectivityIssue = { issue: "EXPIRED", impactedLocationsCount: 1 };
    this.announceConnection("connection.reauth_required", location, connection, "The Google sign-in has expired.");
  }

  disconnect(connection: bakery.SimConnection, location: bakery.SimLocation): void {
    this.connections.delete(connection.connectedAccountId);
    this.announceConnection("connection.location_disconnected", location, connection);
  }

  snapshot({ databaseId }: bakery.SimLocation): void {
    const [total, rating] = this.stats(databaseId).stats;
    const data = { granularity: "daily", total_reviews: total?.value, average_rating: rating?.value };
    this.announce("review_analytics.daily_snapshot", databaseId, data);
  }

  stats(location: number): Stats {
    const reviews = this.reviews.at(location);
    const stars = reviews.reduce((sum, { rating }) => sum + rating, 0);
    return {
      stats: [
        { name: "total-reviews", value: reviews.length, delta: 0 },
        { name: "overall-rating", value: Math.round((100 * stars) / (reviews.length || 1)) / 100, delta: 0 },
      ],
    };
  }

  private announcePost(event: EventType, post: bakery.SimPost): void {
    for (const location of post.locationIds) this.announce(event, location, {});
  }

  announceConnection(
    event: EventType,
    { databaseId }: bakery.SimLocation,
    { connectedAccountId }: bakery.SimConnection,
    reason?: string,
  ): void {
    this.announce(event, databaseId, { platform: "google", connected_account_id: connectedAccountId, reason });
  }

  private announce(event: EventType, location: number, data: Record<string, unknown>): void {
    this.emit(envelope(event, this.clock.now(), location, data));
  }

  private emit(payload: Payload): void {
    if (!this.isQuiet) this.onEvent("account_id" in payload ? { ...payload, account_id: this.id } : payload);
  }
}

export type NewReview = Partial<Pick<bakery.SimReview, "rating" | "content" | "authorName">> & { postedAt?: number };
