// A record is suspected when one read lacks it, and confirmed when a second does. Being seen again clears either.

import type { AbsenceRow, ReadRow, Resource, Source } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { SECOND } from "../support/clock.ts";

/** Outlasts the provider's 60-second debounce, and the lag of its post lists. */
export const SECOND_LOOK_MS = 65 * SECOND;

/** For each list that is read whole, the live rows that a read of it should have shown. */
const EXPECTED = {
  listing: "SELECT id, location_id FROM listings WHERE location_id = @scope",
  post: "SELECT post_id AS id, location_id FROM post_locations WHERE location_id = @scope",
  review_response: "SELECT id, location_id FROM review_responses WHERE review_id = @scope",
  connected_account: "SELECT id, NULL AS location_id FROM connected_accounts WHERE @scope = ''",
} as const;

export type Listed = keyof typeof EXPECTED;

export function suspect(store: Store, resource: Resource, id: string, locationId: string | null, source: Source): void {
  store.run(
    `INSERT OR IGNORE INTO absences (resource, id, location_id, state, source, since_ms)
     VALUES (?, ?, ?, 'suspected', ?, ?)`,
    resource,
    id,
    locationId ?? "",
    source,
    store.now(),
  );
}

/** For a location or review that a read by id lacks. Returns false if no walk had missed it first. */
export function confirm(store: Store, resource: Resource, id: string): boolean {
  const sql = "UPDATE absences SET state = iif(state = 'allowed', state, 'confirmed') WHERE resource = ? AND id = ?";
  return store.run(sql, resource, id).changes > 0;
}

/** Notes what a complete read lacked. Returns when a second read is needed to be sure, or null if none is. */
export function noteMissing(store: Store, resource: Listed, read: ReadRow): number | null {
  const startedMs = read.started_ms ?? 0;
  const missing = store.all<{ id: string; location_id: string | null }>(
    `${EXPECTED[resource]} AND deleted_at IS NULL AND seen_ms < @startedMs`,
    { scope: read.key, startedMs },
  );
  let secondReadMs: number | null = null;
  for (const { id, location_id } of missing) {
    suspect(store, resource, id, location_id, read.by_event ? "webhook" : "sweep");
    const absence = store.get<AbsenceRow>(
      `UPDATE absences SET state = iif(since_ms <= ? AND state <> 'allowed', 'confirmed', state)
       WHERE resource = ? AND id = ? AND location_id = ? RETURNING *`,
      startedMs - SECOND_LOOK_MS,
      resource,
      id,
      location_id ?? "",
    );
    if (absence?.state === "suspected") secondReadMs = Math.max(secondReadMs ?? 0, absence.since_ms + SECOND_LOOK_MS);
  }
  return secondReadMs;
}
