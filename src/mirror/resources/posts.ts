// Posts. One post may be published at several locations, and `post_locations` links it to each.

import { and, eq, inArray, isNull, type SQL } from "drizzle-orm";
import * as z from "zod";
import { countOf, exists, given, placeholders, prepared } from "../../db/queries.ts";
import { postLocations as links, locations, posts } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { objectOf } from "../../lib/json.ts";
import type { Endpoint } from "../../provider/client.ts";
import { code, fieldsOf, list, number, object, text, textSuchAs } from "../../provider/fields.ts";
import { locationIdOf, opaqueIdOf } from "../../provider/ids.ts";
import { BY_OFFSET } from "../../provider/paging.ts";
import { clearAbsence } from "../records/absences.ts";
import type { Columns, Shape } from "../records/shape.ts";
import { pagedRead } from "../sync/paged-read.ts";
import type { Resource } from "../sync/resource.ts";
import { isActiveLocation, standingOf, sweepOfEachLocation } from "./locations.ts";

const schema = z.looseObject({ name: text, status: text, type: text, locationIds: z.array(code).nullish() });

const forEachSite = (fields: z.ZodRawShape): z.ZodType => list(z.looseObject({ site: text, ...fields }));
const knownFields = {
  ...fieldsOf(text, "id name clientName createdAt deletedAt expiredAt scheduledStartDate scheduledEndDate"),
  ...fieldsOf(number, "views clicks shares reactions comments"),
  status: textSuchAs("INPROGRESS SCHEDULED SUCCESS ERROR DELETED EXPIRED"),
  type: textSuchAs("ANNOUNCEMENT EVENT OFFER COVID19 PRODUCT"),
  sites: list(z.string()),
  locationIds: list(code),
  message: forEachSite({ message: text }),
  postLinks: forEachSite({ link: text }),
  cta: forEachSite({ type: object({ value: text, label: text }), url: text, tinyUrl: text }),
  mediaUrl: forEachSite({ url: text, type: textSuchAs("IMAGE VIDEO") }),
  publishDetails: forEachSite({
    status: textSuchAs("PUBLISHING PUBLISHED DELETED EXPIRED ERROR"),
    ...fieldsOf(text, "createdDate publishedDate deletedDate expiredDate submissionError"),
  }),
  contextInfo: object(
    fieldsOf(
      text,
      "title couponCode redeemUrl termsConditions discount locationType startDay startTime endDay endTime",
    ),
  ),
};

const POST: Shape<z.infer<typeof schema>> = {
  name: "post",
  table: posts,
  id: posts.id,
  location: posts.location_id,
  links: { table: links, id: links.post_id, location: links.location_id, unlink },
  parent: { name: "location", column: links.location_id },
  schema,
  knownFields,
  idOf: (item) => opaqueIdOf(item.id),
  quiet: new Set(["views", "clicks", "shares", "reactions", "comments", "clientName"]),
  // A link to a picture may be signed anew on every read.
  meaning: new Map([["mediaUrl", (media) => [media ?? []].flat().map((each) => ({ ...objectOf(each), url: null }))]]),
  columns: (record): Columns<typeof posts> => ({
    name: record.name ?? null,
    type: record.type ?? null,
    status: record.status ?? null,
  }),
};

export const LIST: Endpoint<string> = {
  dataKey: "postsByLocation",
  paging: BY_OFFSET,
  pageSize: 50,
  spellings: [(locationId) => [`/locations/${locationId}/posts`]],
};

export const BULK_LIST: Endpoint<string> = {
  ...LIST,
  dataKey: "rollupSocialPosts",
  // This list fails without `tag`, and the other fails with it.
  spellings: [(locationId) => [`/locations/${locationId}/bulk-posts`, { tag: "all" }]],
};

const addLink = prepared((db) =>
  db
    .insert(links)
    .values(placeholders(links, "post_id", "location_id", "synced_at", "seen_ms"))
    .onConflictDoNothing(),
);
const renewLink = prepared((db) =>
  db
    .update(links)
    .set({ ...placeholders(links, "synced_at", "seen_ms"), deleted_at: null })
    .where(and(eq(links.post_id, given("post_id")), eq(links.location_id, given("location_id")))),
);
const liveLinksOf = (postId: string): SQL | undefined => and(eq(links.post_id, postId), isNull(links.deleted_at));

/** A post goes with its last link to a location that is still read. */
function unlink(store: Store, postId: string, locationId: string): boolean {
  const { db } = store;
  const deleted = { deleted_at: store.stamp() };
  db.update(links)
    .set(deleted)
    .where(and(liveLinksOf(postId), eq(links.location_id, locationId)))
    .run();
  const active = db.select({ id: locations.id }).from(locations).where(isActiveLocation);
  if (exists(store, links, and(liveLinksOf(postId), inArray(links.location_id, active)))) return false;
  db.update(links).set(deleted).where(liveLinksOf(postId)).run();
  return true;
}

const kind = pagedRead({
  name: "posts",
  shape: POST,
  standing: standingOf,
  lists: [
    (client, here, from) => client.page(LIST, here, from),
    (client, here, from) => client.page(BULK_LIST, here, from),
  ],
  showsAll: { among: eq(links.location_id, given("key")) },
  save({ store, mirror, read: { key: here }, records, unreadable, origin }): undefined {
    const sighting = { location_id: here, synced_at: store.stamp(), seen_ms: store.now() };
    // Only a location's own list can bring back a link that it was found to lack.
    for (const post_id of [...records, ...unreadable].flatMap(({ id }) => id ?? [])) {
      renewLink(store).run({ ...sighting, post_id });
      clearAbsence(store, POST, post_id, here);
    }
    for (const { id, record } of records) {
      const claimed = (record.locationIds ?? []).flatMap((other) => locationIdOf(other) ?? []);
      for (const location_id of [here, ...claimed]) addLink(store).run({ ...sighting, post_id: id, location_id });
      const spans =
        claimed.length > 0 ? claimed.some((other) => other !== here) : countOf(store, links, liveLinksOf(id)) > 1;
      mirror.save(POST, id, record, origin, { location_id: spans ? null : here } satisfies Columns<typeof posts>);
    }
  },
});

export const POSTS: Resource = {
  shapes: [POST],
  reads: [kind],
  sweeps: [sweepOfEachLocation(kind, "35 * * * *", true)],
  // The post lists come from a search index, which lags.
  events: { local_post: ({ locationId }) => [{ kind, key: locationId, needsSecondLook: true }] },
};
