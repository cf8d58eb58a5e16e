// How each kind of record is made, edited and removed in the simulated account.
import type { JsonObject } from "../lib/json.ts";
import { listingId } from "../provider/ids.ts";
import type { Account } from "./provider/account.ts";
import * as bakery from "./provider/bakery.ts";
import { Random } from "./provider/random.ts";

/** One record in the account. */
export interface EditedRecord {
  /** As the `resource_id` of its changes. */
  id: string;
  /** With no fields, it makes a typical edit. */
  update(fields: JsonObject | undefined): void;
  /** Returns the family to sweep, if the provider has no event for this removal. */
  remove(): string | undefined;
}

export interface Editor {
  /** The fields that may be set, each with a value of its type. */
  fields: JsonObject;
  /** It is made and removed only with its location, so `create` is given one that has just opened. */
  isPartOfLocation?: true;
  create(account: Account, location: bakery.SimLocation, fields: JsonObject): EditedRecord;
  newest(account: Account, location: bakery.SimLocation): EditedRecord | undefined;
}

/** Ids are left out, and so are the fields that follow from other records or that an event's read does not show. */
function settable(record: JsonObject, ...others: string[]): JsonObject {
  const fixed = ["id", "databaseId", "accountId", ...others];
  return Object.fromEntries(Object.entries(record).filter(([field]) => !fixed.includes(field)));
}

function asLocation(account: Account, location: bakery.SimLocation): EditedRecord {
  return {
    id: String(location.databaseId),
    update: (fields) =>
      account.editLocation(
        location,
        fields ?? { phone: location.phone === "8025550142" ? "8025550143" : "8025550142" },
      ),
    remove() {
      account.locations.delete(location.databaseId);
      return "locations";
    },
  };
}

const LOCATION: Editor = {
  fields: settable(bakery.newLocation(0, 0, 0), "updatedAt", "googleVerificationStatus"),
  isPartOfLocation: true,
  create: (account, location, fields) => asLocation(account, Object.assign(location, fields)),
  newest: asLocation,
};

function asStats(account: Account, location: bakery.SimLocation): EditedRecord {
  return {
    ...asLocation(account, location),
    update() {
      account.addReview(location, { rating: 5 });
      account.snapshot(location);
    },
  };
}

const REVIEW_STATS: Editor = { fields: {}, isPartOfLocation: true, create: asStats, newest: asStats };

function asListing(account: Account, location: bakery.SimLocation, site: bakery.Site): EditedRecord {
  const listings = account.listings.get(location.databaseId);
  return {
    id: listingId(String(location.databaseId), String(site.id)),
    update(fields) {
      const before = listings?.get(site.id);
      const wasFailing = before?.syncStatus === "FAILED";
      const fails = fields ? (fields.syncStatus ?? before?.syncStatus) === "FAILED" : !wasFailing;
      account.submit(
        location,
        site,
        fails ? String(fields?.syncIssue ?? `${site.name} needs a website address.`) : null,
      );
      const kept =
        fields && !("syncStatus" in fields) ? before : { connectedAccountId: before?.connectedAccountId ?? null };
      Object.assign(listings?.get(site.id) ?? {}, kept, fields);
    },
    remove() {
      listings?.delete(site.id);
      return "listings";
    },
  };
}

const LISTING: Editor = {
  fields: settable(bakery.newListing(0, bakery.SITES[0]), "site", "lastUpdate"),
  create(account, location, fields) {
    const id = 1000 + account.random.below(1_000_000);
    const record = asListing(account, location, { id, name: `Directory ${id}`, url: `directory-${id}.example` });
    record.update({ syncStatus: "SYNCED", ...fields });
    return record;
  },
  newest(account, location) {
    const site = [...(account.listings.get(location.databaseId)?.values() ?? [])].at(-1)?.site;
    return site && asListing(account, location, { id: Number(site.databaseId), name: site.name, url: site.url });
  },
};

function asReview(account: Account, record: bakery.SimReview): EditedRecord {
  return {
    id: record.id,
    update(fields) {
      const rating = record.rating > 1 ? record.rating - 1 : 5;
      // The book is kept in order of date, which may be among the fields.
      account.reviews.remove(record);
      account.editReview(record, fields ?? { rating, content: bakery.OPINIONS[rating - 1] as string });
      account.reviews.add(record);
    },
    remove() {
      account.reviews.remove(record);
      return "reviews";
    },
  };
}

const REVIEW: Editor = {
  fields: settable(bakery.newReview(new Random(0), 0, "", 5), "locationId", "responses", "responded", "responseCount"),
  create: (account, location, fields) => asReview(account, account.addReview(location, { rating: 5, ...fields })),
  newest(account, { databaseId }) {
    const record = account.reviews.at(databaseId).at(-1);
    return record && asReview(account, record);
  },
};

const THANKS = "Thank you for telling us.";

function replyTo(account: Account, parent: bakery.SimReview, fields: JsonObject): EditedRecord {
  const content = fields.content ?? parent.responses[0]?.content ?? THANKS;
  return asReply(account, parent, Object.assign(account.reply(parent, String(content)), fields));
}

function asReply(account: Account, parent: bakery.SimReview, { id, content }: bakery.SimReply): EditedRecord {
  return {
    id,
    update: (fields) =>
      void replyTo(account, parent, fields ?? { content: content === THANKS ? "Do come again." : THANKS }),
    remove() {
      account.reviews.setReplies(parent, []);
      return "reviews";
    },
  };
}

const REVIEW_RESPONSE: Editor = {
  fields: settable(bakery.newReply("", "", "")),
  create(account, location, fields) {
    const unanswered = account.reviews.at(location.databaseId).findLast(({ responded }) => !responded);
    return replyTo(account, unanswered ?? account.addReview(location, { rating: 5 }), fields);
  },
  newest(account, { databaseId }) {
    const parent = account.reviews.at(databaseId).findLast(({ responded }) => responded);
    return parent?.responses[0] && asReply(account, parent, parent.responses[0]);
  },
};

function asPost(account: Account, record: bakery.SimPost): EditedRecord {
  return {
    id: record.id,
    update(fields) {
      const isRejected = fields ? (fields.status ?? record.status) === "ERROR" : record.status === "SUCCESS";
      account.publishPost(record, isRejected ? "Google did not accept the picture." : null);
      Object.assign(record, fields);
    },
    remove: () => void account.deletePost(record),
  };
}

const POST: Editor = {
  fields: settable(bakery.newPost(0, [], ""), "locationIds"),
  create: (account, location, fields) =>
    asPost(account, Object.assign(account.addPost([location], "Plum tarts are back"), fields)),
  newest(account, { databaseId }) {
    const record = [...account.posts.values()].findLast(({ locationIds }) => locationIds.includes(databaseId));
    return record && asPost(account, record);
  },
};

function asConnection(account: Account, location: bakery.SimLocation, record: bakery.SimConnection): EditedRecord {
  return {
    id: record.connectedAccountId,
    update(fields) {
      const breaks = fields ? (fields.status ?? record.status) !== "CONNECTED" : record.status === "CONNECTED";
      if (breaks) account.expire(record, location);
      else account.renew(record, location);
      Object.assign(record, fields);
    },
    remove: () => void account.disconnect(record, location),
  };
}

const CONNECTED_ACCOUNT: Editor = {
  fields: settable(bakery.newConnection("", 0), "connectedAccountId"),
  create: (account, location, fields) =>
    asConnection(account, location, Object.assign(account.connect(location), fields)),
  newest(account, location) {
    const google = account.listings.get(location.databaseId)?.get(bakery.SITES[0].id);
    const record = account.connections.get(google?.connectedAccountId ?? "");
    return record && asConnection(account, location, record);
  },
};

/** By the name that a record has in the type of its changes. */
export const EDITORS: Record<string, Editor> = {
  location: LOCATION,
  listing: LISTING,
  review: REVIEW,
  review_response: REVIEW_RESPONSE,
  post: POST,
  connected_account: CONNECTED_ACCOUNT,
  review_stats: REVIEW_STATS,
};
