// Compares a copy with the simulated account. It shares no code with the mirror, so that it cannot share its mistakes.

import { isDeepStrictEqual } from "node:util";
import type { Database } from "better-sqlite3";
import { isNull, type SQL, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { type SQLiteColumn, type SQLiteTable, unionAll } from "drizzle-orm/sqlite-core";
import { connectedAccounts, listings, locations, posts, reviewResponses, reviewStats, reviews } from "../db/schema.ts";
import type { JsonObject } from "../lib/json.ts";
import type { Account } from "./provider/account.ts";

/** Live records, by keys such as "review 6f1c…" or "listing 7001:180". */
export type Records = Map<string, JsonObject>;

/** Fields that one of a record's two endpoints leaves out, which a copy may not have read yet. */
const OPTIONAL = ["googleVerificationStatus", "paymentMethods", "permalink"];
const IGNORED = ["updatedAt", "lastUpdate", "views", "clicks", "responses"];

/** What no copy can get right: a field that is new on every read, and a location whose reads are refused. */
interface Unknowable {
  restlessField?: string | null;
  refusedLocation?: number | null;
}

export function truthOf(account: Account): Records {
  const truth: Records = new Map();
  for (const [id, location] of account.locations) {
    truth.set(`location ${id}`, location);
    truth.set(`review_stats ${id}`, account.stats(id));
    for (const [site, listing] of account.listings.get(id) ?? []) truth.set(`listing ${id}:${site}`, listing);
  }
  for (const [id, review] of account.reviews.byId) {
    truth.set(`review ${id}`, review);
    for (const reply of review.responses) truth.set(`review_response ${reply.id}`, reply);
  }
  for (const [id, post] of account.posts) truth.set(`post ${id}`, post);
  for (const [id, connection] of account.connections) truth.set(`connected_account ${id}`, connection);
  return truth;
}

type MirrorTable = SQLiteTable & Record<"record" | "deleted_at", SQLiteColumn>;

export function mirrored(sqlite: Database): Records {
  const db = drizzle(sqlite);
  const live = (resource: string, table: MirrorTable, id: SQLiteColumn, record: SQL = sql`${table.record}`) =>
    db
      .select({ key: sql<string>`${resource} || ' ' || ${id}`, record: sql<string>`${record}` })
      .from(table)
      .where(isNull(table.deleted_at));
  // One statement, so that it sees one moment of a database that is being written.
  const rows = unionAll(
    live("location", locations, locations.id),
    live("listing", listings, listings.id),
    live("review", reviews, reviews.id, sql`json_set(${reviews.record}, '$.locationId', ${reviews.location_id} + 0)`),
    live("review_response", reviewResponses, reviewResponses.id),
    live("post", posts, posts.id),
    live("connected_account", connectedAccounts, connectedAccounts.id),
    live("review_stats", reviewStats, reviewStats.location_id),
  ).all();
  return new Map(rows.map(({ key, record }) => [key, JSON.parse(record)]));
}

/** Whether the record is only ever read through archived or refused locations, so that a copy of it stands still. */
export function isFrozen(account: Account, key: string, record: JsonObject, unknowable: Unknowable = {}): boolean {
  const [resource, id = ""] = key.split(" ");
  const isUnread = (location: number): boolean =>
    location === unknowable.refusedLocation || account.locations.get(location)?.archived === true;
  if (resource === "post") return (record.locationIds as number[]).every(isUnread);
  return (resource === "listing" || resource === "review_stats") && isUnread(Number.parseInt(id, 10));
}

/** One line for each record that the copy has wrong.  */
export function differences(account: Account, copy: Records, unknowable: Unknowable = {}): string[] {
  const truth = truthOf(account);
  const ignored = [...IGNORED, unknowable.restlessField];
  return [...new Set([...truth.keys(), ...copy.keys()])].flatMap((key) => {
    const [real, copied] = [truth.get(key), copy.get(key)];
    if (isFrozen(account, key, real ?? copied ?? {}, unknowable)) return [];
    // A location that was archived before it was ever read may be in no list.
    if (!copied) return real?.archived ? [] : `${key} is missing`;
    // A post goes once each of its locations is seen to lack it, which a refused one never is.
    const isUnconfirmed = Array.isArray(copied.locationIds) && copied.locationIds.includes(unknowable.refusedLocation);
    if (!real) return isUnconfirmed ? [] : `${key} should be gone`;
    const fields = Object.keys({ ...real, ...copied }).filter(
      (field) => !ignored.includes(field) && (field in copied || !OPTIONAL.includes(field)),
    );
    // Only the list carries the verification status, and an archived location may not be listed.
    const stale = fields.filter(
      (field) => !(real.archived && OPTIONAL.includes(field)) && !isDeepStrictEqual(real[field], copied[field]),
    );
    return stale.length > 0 ? `${key} differs in ${stale.join(", ")}` : [];
  });
}
