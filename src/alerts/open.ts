// What is open. It is read from the `open_alerts` view, so that commands, the page and an owner's reports agree.

import { count, desc, eq } from "drizzle-orm";
import { prepared } from "../db/queries.ts";
import { openAlerts } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { ALERT_NAMES } from "./kinds/index.ts";

export type OpenAlert = typeof openAlerts.$inferSelect;

/** Newest first. */
export function listOpen({ db }: Store, { location, limit }: { location?: string; limit?: number }): OpenAlert[] {
  const query = db
    .select()
    .from(openAlerts)
    .where(location ? eq(openAlerts.location_id, location) : undefined)
    .orderBy(desc(openAlerts.id));
  return (limit ? query.limit(limit) : query).all();
}

const countByKind = prepared((db) =>
  db.select({ kind: openAlerts.kind, count: count() }).from(openAlerts).groupBy(openAlerts.kind),
);

/** Every kind is there, so that a gauge falls to 0 and does not vanish. */
export function openByKind(store: Store): Record<string, number> {
  const counts = countByKind(store).all();
  return Object.fromEntries(ALERT_NAMES.map((name) => [name, counts.find(({ kind }) => kind === name)?.count ?? 0]));
}
