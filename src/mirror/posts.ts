import { locationIdOf } from "../provider/ids.ts";
import type { Parsed, Post } from "../provider/records.ts";
import type { Source } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import type { Mirror, Origin, Shape } from "./mirror.ts";

const POST: Shape<Post> = {
  resource: "post",
  quiet: new Set(["views", "clicks", "shares", "reactions", "comments", "clientName"]),
  columns: (record) => ({ name: record.name ?? null, type: record.type ?? null, status: record.status ?? null }),
};

/** Saves one page of either post list of a location. */
export function savePosts(mirror: Mirror, locationId: string, answer: Parsed<Post>, origin: Origin): void {
  const { store } = mirror;
  mirror.noteUnreadable("post", answer);
  for (const { id } of answer.unreadable) if (id !== null) markListed(store, id, locationId);

  for (const { id, record } of answer.records) {
    const claimed = (record.locationIds ?? []).flatMap((other) => locationIdOf(other) ?? []);
    // Only a location's own list can bring back a link that it was found to lack.
    for (const other of new Set([locationId, ...claimed])) {
      const link =
        "INSERT OR IGNORE INTO post_locations (post_id, location_id, synced_at, seen_ms) VALUES (?, ?, ?, ?)";
      store.run(link, id, other, store.stamp(), store.now());
    }
    markListed(store, id, locationId);
    const spans =
      claimed.length > 0
        ? claimed.some((other) => other !== locationId)
        : store.count("post_locations WHERE post_id = ? AND deleted_at IS NULL", id) > 1;
    mirror.save(POST, id, record, origin, { location_id: spans ? null : locationId });
  }
}

function markListed(store: Store, postId: string, locationId: string): void {
  store.run(
    "UPDATE post_locations SET seen_ms = ?, synced_at = ?, deleted_at = NULL WHERE post_id = ? AND location_id = ?",
    store.now(),
    store.stamp(),
    postId,
    locationId,
  );
  store.run("DELETE FROM absences WHERE resource = 'post' AND id = ? AND location_id = ?", postId, locationId);
}

/** A post goes with its last link to a location that is still read. */
export function unlistPost(mirror: Mirror, postId: string, locationId: string, source: Source): void {
  const { store } = mirror;
  const unlink = "UPDATE post_locations SET deleted_at = ? WHERE post_id = ? AND deleted_at IS NULL";
  store.run(`${unlink} AND location_id = ?`, store.stamp(), postId, locationId);
  const remaining = store.count(
    `post_locations p JOIN locations l ON l.id = p.location_id
     WHERE p.post_id = ? AND p.deleted_at IS NULL AND l.deleted_at IS NULL AND NOT l.archived`,
    postId,
  );
  if (remaining > 0) return;
  store.run(unlink, store.stamp(), postId);
  mirror.remove("post", postId, source);
}
