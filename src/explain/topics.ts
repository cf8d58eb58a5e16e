// Nothing stored links an event to its read or its change. They belong together because they are about the same thing.
import { and, eq, inArray, or, type SQL, sql } from "drizzle-orm";
import { changes, type EventRow, events, postLocations, reads, reviewResponses } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { objectOf, parseJson } from "../lib/json.ts";
import { NAMED_BY } from "../mirror/resources/reviews/by-id.ts";
import { type EventFamily, type EventSubject, familyOf, knownType, subjectOf } from "../provider/events.ts";
import { encodeId } from "../provider/ids.ts";

/** What a story is about, as a condition on each table that has a part of it. */
export interface Topic {
  name: string;
  /** Left out if it is about several records, or none. */
  record?: { resource: string; id: string };
  events: SQL;
  changes: SQL;
  reads: SQL;
}

const NOTHING = sql`0`;
const all = (...conditions: SQL[]): SQL => and(...conditions) ?? NOTHING;
const any = (...conditions: SQL[]): SQL => or(...conditions) ?? NOTHING;

const eventIs = (glob: string): SQL => sql`${events.type} GLOB ${glob}`;
const eventAt = (glob: string, location: string): SQL => all(eventIs(glob), eq(events.location_id, location));
const inData = (path: string): SQL => sql`CAST(${events.body} ->> ${`$.data.${path}`} AS TEXT)`;
const changeIs = (resource: string): SQL => sql`${changes.type} GLOB ${`${resource}.*`}`;
const changeTo = (resource: string, id: string): SQL => all(eq(changes.resource_id, id), changeIs(resource));
const readOf = (kind: string, key: string): SQL => all(eq(reads.kind, kind), eq(reads.key, key));

type Conditions = Pick<Topic, "events" | "changes" | "reads">;

const RECORDS: Record<string, (id: string, store: Store) => Conditions> = {
  review(id, { db }) {
    const replies = db
      .select({ id: reviewResponses.id })
      .from(reviewResponses)
      .where(eq(reviewResponses.review_id, id));
    return {
      events: all(
        eventIs("interaction.*"),
        sql`${id} IN (${inData("interaction.id")}, ${inData("interaction.parent_id")})`,
      ),
      changes: any(changeTo("review", id), inArray(changes.resource_id, replies)),
      reads: any(...NAMED_BY.map((kind) => readOf(kind, id))),
    };
  },
  listing(id) {
    const [location = "", site = ""] = id.split(":");
    const isOfSite = inArray(inData("site.id"), [site, encodeId("Site", site)]);
    return {
      events: any(all(eventAt("listing.*", location), isOfSite), eventAt("connection.*", location)),
      changes: changeTo("listing", id),
      reads: readOf("listings", location),
    };
  },
  location: (id) => ({
    events: any(eventAt("profile.*", id), eventAt("connection.*verification*", id)),
    changes: changeTo("location", id),
    reads: any(
      readOf("location", id),
      all(readOf("location_list", ""), sql`instr(${reads.named} || ' ', ${` ${id} `})`),
    ),
  }),
  post(id, { db }) {
    const places = db
      .select({ id: postLocations.location_id })
      .from(postLocations)
      .where(eq(postLocations.post_id, id));
    return {
      events: all(eventIs("local_post.*"), inArray(events.location_id, places)),
      changes: changeTo("post", id),
      reads: all(eq(reads.kind, "posts"), inArray(reads.key, places)),
    };
  },
  connected_account: (id) => ({
    events: all(eventIs("connection.*"), eq(inData("connected_account_id"), id)),
    changes: changeTo("connected_account", id),
    reads: readOf("connections", ""),
  }),
  review_stats: (id) => ({
    events: eventAt("*analytics.*", id),
    changes: changeTo("review_stats", id),
    reads: readOf("stats", id),
  }),
};

/** A reply is part of its review's story. */
export function topicOfRecord(store: Store, resource: string, id: string): Topic {
  if (resource === "review_response") {
    const reply = store.db.select().from(reviewResponses).where(eq(reviewResponses.id, id)).get();
    if (reply) return topicOfRecord(store, "review", reply.review_id);
  }
  const conditions = RECORDS[resource]?.(id, store) ?? {
    events: NOTHING,
    changes: changeTo(resource, id),
    reads: NOTHING,
  };
  return { name: `${resource.replaceAll("_", " ")} ${id}`, record: { resource, id }, ...conditions };
}

function postsAt(location: string, { db }: Store): Topic {
  const listed = db
    .select({ id: postLocations.post_id })
    .from(postLocations)
    .where(eq(postLocations.location_id, location));
  return {
    name: `the posts of location ${location}`,
    events: eventAt("local_post.*", location),
    changes: all(changeIs("post"), inArray(changes.resource_id, listed)),
    reads: readOf("posts", location),
  };
}

/** A connection shows in its account, in the location's listings, and in the location's verification. */
function connectionsAt(location: string, account: string | null): Topic {
  return {
    name: `the connections of location ${location}`,
    events: eventAt("connection.*", location),
    changes: any(
      changeTo("connected_account", account ?? ""),
      changeTo("location", location),
      all(changeIs("listing"), eq(changes.location_id, location)),
    ),
    reads: any(readOf("connections", ""), readOf("listings", location)),
  };
}

const NAMED: Record<EventFamily, (subject: EventSubject, store: Store) => Topic | null> = {
  interaction: ({ reviewId: id }, store) => (id ? topicOfRecord(store, "review", id) : null),
  listing: ({ listingId: id }, store) => (id ? topicOfRecord(store, "listing", id) : null),
  profile: ({ locationId: id }, store) => (id ? topicOfRecord(store, "location", id) : null),
  review_analytics: ({ locationId: id }, store) => (id ? topicOfRecord(store, "review_stats", id) : null),
  local_post: ({ locationId: id }, store) => (id ? postsAt(id, store) : null),
  connection({ locationId, accountId }, store) {
    if (locationId) return connectionsAt(locationId, accountId);
    return accountId ? topicOfRecord(store, "connected_account", accountId) : null;
  },
};

/** If the event names no record, the topic is that event alone. */
export function topicOfEvent(store: Store, { id, type, body }: EventRow): Topic {
  const known = knownType(type);
  const named = known && NAMED[familyOf(known)](subjectOf(objectOf(parseJson(body ?? ""))), store);
  const isItself = eq(events.id, id);
  if (named) return { ...named, events: any(isItself, named.events) };
  return { name: `event ${id}`, events: isItself, changes: NOTHING, reads: NOTHING };
}
