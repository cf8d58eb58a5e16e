import { COUNT_LIMIT } from "../store/queries.ts";
import type { AbsenceRow, Resource } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "../support/log.ts";
import type { Mirror } from "./mirror.ts";
import { unlistPost } from "./posts.ts";
import { repliesTo } from "./reviews.ts";
import { TABLES } from "./tables.ts";

const HOLD_ABOVE = 10;
const SLICE = 200;

/** Deletes or holds one slice of the confirmed absences. Returns false if there were none. */
export function settleAbsences(mirror: Mirror, log: Logger): boolean {
  const { store } = mirror;
  const next = store.get<AbsenceRow>("SELECT * FROM absences WHERE state IN ('allowed', 'confirmed') LIMIT 1");
  if (!next) return false;
  const { state, resource, location_id: locationId } = next;

  store.write(() => {
    const slice = `SELECT rowid FROM absences WHERE state = ? AND resource = ? AND location_id = ? LIMIT ${SLICE}`;
    if (state === "confirmed" && looksLikeAFault(store, resource, locationId)) {
      store.run(`UPDATE absences SET state = 'held' WHERE rowid IN (${slice})`, state, resource, locationId);
      log.warn(`holding a mass deletion of ${TABLES[resource].name}: see \`listingsd status\``);
      return;
    }
    const take = `DELETE FROM absences WHERE rowid IN (${slice}) RETURNING *`;
    for (const absence of store.all<AbsenceRow>(take, state, resource, locationId)) remove(mirror, absence);
  });
  return true;
}

/** Suspects count too, because a mass deletion is confirmed one batch at a time. */
function looksLikeAFault(store: Store, resource: Resource, locationId: string): boolean {
  const live = `${resource === "post" ? "post_locations" : TABLES[resource].name} WHERE deleted_at IS NULL`;

  function mostlyMissing(condition: string, ...parameters: string[]): boolean {
    const missing = store.count(`absences WHERE resource = ? ${condition}`, resource, ...parameters);
    if (missing <= HOLD_ABOVE) return false;
    const outweighing = `SELECT 1 FROM ${live} ${condition} LIMIT 1 OFFSET ${2 * missing - 1}`;
    return missing === COUNT_LIMIT || store.sqlite.prepare(outweighing).get(...parameters) === undefined;
  }

  if (resource === "location" && takeMostListings(store)) return true;
  return (locationId !== "" && mostlyMissing("AND location_id = ?", locationId)) || mostlyMissing("");
}

/** A small account has too few locations to be held by their number, but their listings go with them. */
function takeMostListings(store: Store): boolean {
  const live = "listings WHERE deleted_at IS NULL";
  const going = store.count(`${live} AND location_id IN (SELECT id FROM absences WHERE resource = 'location')`);
  return going > HOLD_ABOVE && 2 * going > store.count(live);
}

function remove(mirror: Mirror, { resource, id, location_id: locationId, source }: AbsenceRow): void {
  const { store } = mirror;
  if (resource === "post") {
    unlistPost(mirror, id, locationId, source);
    return;
  }
  mirror.remove(resource, id, source);

  // What is only ever read through this record would otherwise stay live for good.
  const removeChild = (child: Resource, childId: string): void => {
    mirror.remove(child, childId, source);
    store.run("DELETE FROM absences WHERE resource = ? AND id = ?", child, childId);
  };
  if (resource === "review") for (const reply of repliesTo(store, id)) removeChild("review_response", reply.id);
  if (resource === "location") {
    const listings = store.all<{ id: string }>("SELECT id FROM listings WHERE location_id = ?", id);
    const posts = store.all<{ post_id: string }>("SELECT post_id FROM post_locations WHERE location_id = ?", id);
    for (const listing of listings) removeChild("listing", listing.id);
    for (const post of posts) unlistPost(mirror, post.post_id, id, source);
    store.run("DELETE FROM absences WHERE resource = 'post' AND location_id = ?", id);
    removeChild("review_stats", id);
  }
}

export function heldDeletions(store: Store, resource: Resource): number {
  return store.count("absences WHERE state = 'held' AND resource = ?", resource);
}

/** Releases the held deletions, and returns how many. */
export function allowHeldDeletions(store: Store): number {
  store.announce("reads");
  return store.run("UPDATE absences SET state = 'allowed' WHERE state = 'held'").changes;
}
