import { DAY } from "../../src/lib/clock.ts";
import { listingId } from "../../src/provider/ids.ts";
import type { Account } from "../../src/sandbox/provider/account.ts";
import { OPINIONS, SITES, type SimLocation, type SimReview } from "../../src/sandbox/provider/bakery.ts";

/** Edits the account at one location. Returns the id of the record touched, or nothing if there was none to touch. */
type Edit = (account: Account, location: SimLocation) => string | undefined;

function withReview(edit: (account: Account, review: SimReview) => string | undefined): Edit {
  return (account, { databaseId }) => {
    const review: SimReview | undefined = account.random.pick(account.reviews.at(databaseId));
    return review && edit(account, review);
  };
}

/** The older half of a location's reviews, which a walk of the newest pages does not reach. */
function oldReviewsAt({ reviews }: Account, { databaseId }: SimLocation): SimReview[] {
  const oldestFirst = reviews.at(databaseId).sort((a, b) => (a.date < b.date ? -1 : 1));
  return oldestFirst.slice(0, oldestFirst.length / 2);
}

const postAt = ({ posts, random }: Account, { databaseId }: SimLocation) =>
  random.pick([...posts.values()].filter(({ locationIds }) => locationIds.includes(databaseId)));

/** Things that happen to a business. Removing a review, a reply or a listing sends no event. */
export const EDITS = {
  newReview: (account, location) => account.addReview(location).id,
  editReview: withReview((account, review) => {
    const rating = (review.rating % 5) + 1;
    account.editReview(review, { rating, content: OPINIONS[rating - 1] });
    return review.id;
  }),
  lowerOldReview(account, location) {
    const review = account.random.pick(oldReviewsAt(account, location).filter(({ rating }) => rating > 2));
    const rating = account.random.pick([1, 2]);
    if (review) account.editReview(review, { rating, content: OPINIONS[rating - 1] });
    return review?.id;
  },
  importOldReview(account, location) {
    const neighbour = account.random.pick(oldReviewsAt(account, location));
    const postedAt = neighbour && Date.parse(neighbour.date) - account.random.below(DAY);
    return postedAt ? account.addReview(location, { postedAt }).id : undefined;
  },
  removeReview: withReview((account, review) => {
    account.reviews.remove(review);
    return review.id;
  }),
  reply: withReview((account, review) => account.reply(review, `Thank you. Note ${account.random.below(1e6)}.`).id),
  removeReply: withReview((account, review) => {
    const [reply] = review.responses;
    account.reviews.setReplies(review, []);
    return reply?.id;
  }),
  editLocation(account, location) {
    account.editLocation(location, { description: `Bread and buns. Recipe ${account.random.below(1e6)} this week.` });
    return String(location.databaseId);
  },
  verifyLocation(account, location) {
    account.verify(location);
    return String(location.databaseId);
  },
  addLocation: (account) => String(account.addLocation().databaseId),
  archiveLocation(account, location) {
    account.archive(location);
    return String(location.databaseId);
  },
  reactivateLocation(account) {
    const location = [...account.locations.values()].find(({ archived }) => archived);
    if (location) account.editLocation(location, { archived: false });
    return location && String(location.databaseId);
  },
  submitListing(account, location) {
    const site = account.random.pick(SITES);
    const isLive = account.listings.get(location.databaseId)?.get(site.id)?.syncStatus === "SYNCED";
    account.submit(location, site, isLive ? "The site needs a website address." : null);
    return listingId(String(location.databaseId), String(site.id));
  },
  removeListing(account, { databaseId }) {
    const site = account.random.pick(SITES);
    return account.listings.get(databaseId)?.delete(site.id)
      ? listingId(String(databaseId), String(site.id))
      : undefined;
  },
  addPost(account, location) {
    const other = account.random.pick([...account.locations.values()]);
    const isShared = other !== location && !other.archived && account.random.chance(0.3);
    return account.addPost(isShared ? [location, other] : [location], "Seasonal special").id;
  },
  publishPost(account, location) {
    const post = postAt(account, location);
    if (post) account.publishPost(post, post.status === "SUCCESS" ? "The photo is too small." : null);
    return post?.id;
  },
  deletePost(account, location) {
    const post = postAt(account, location);
    if (post) account.deletePost(post);
    return post?.id;
  },
  connect: (account, location) => account.connect(location).connectedAccountId,
  breakConnection(account, location) {
    const connection = account.random.pick([...account.connections.values()]);
    if (connection?.connectivityIssue) account.disconnect(connection, location);
    else if (connection) account.expire(connection, location);
    return connection?.connectedAccountId;
  },
} satisfies Record<string, Edit>;

export type EditName = keyof typeof EDITS;

/** Makes the edit at a random active location. */
export function makeEdit(account: Account, name: EditName): string | undefined {
  const location: SimLocation | undefined = account.random.pick(
    [...account.locations.values()].filter(({ archived }) => !archived),
  );
  return location && EDITS[name](account, location);
}
