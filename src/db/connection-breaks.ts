// The one module that writes `connection_breaks`. Each write needs a transaction.

import { and, eq, getTableColumns, gt, isNull, lte, ne, or, sql } from "drizzle-orm";
import { given, placeholders, prepared } from "./queries.ts";
import { connectionBreaks as breaks, type ConnectionBreak } from "./schema.ts";
import type { Store } from "./store.ts";

const stands = and(ne(breaks.type, "mended"), or(isNull(breaks.expires_ms), gt(breaks.expires_ms, given("now"))));
const isOfAccount = eq(breaks.account_id, given("account_id"));
const isAtPlace = and(eq(breaks.location_id, given("location_id")), eq(breaks.site, given("site")));
/** A break of a whole account has no shop, so it is told from another account's by the account. */
const isOfConnection = and(isAtPlace, or(ne(breaks.location_id, ""), isOfAccount));
/** Whichever shop its event named, a lost sign-in is the whole account's. */
const isLostSignIn = and(isOfAccount, eq(breaks.type, "signed_out"), sql`${given("location_id")} = ''`);

const standing = prepared((db) => db.select().from(breaks).where(and(isOfConnection, stands)));
const standingOfAccount = prepared((db) => db.select().from(breaks).where(and(isOfAccount, stands)));
const laterMend = prepared((db) =>
  db
    .select()
    .from(breaks)
    .where(and(isOfConnection, eq(breaks.type, "mended"), gt(breaks.happened_s, given("happened_s")))),
);
const save = prepared((db) => {
  const values = placeholders(breaks, ...(Object.keys(getTableColumns(breaks)) as (keyof ConnectionBreak)[]));
  const set = { ...values, happened_s: sql`max(${breaks.happened_s}, ${given("happened_s")})` };
  return db
    .insert(breaks)
    .values(values)
    .onConflictDoUpdate({ target: [breaks.location_id, breaks.site, breaks.account_id, breaks.type], set });
});
const clear = prepared((db) => {
  // Only a read of the listing can show that it is linked again, and an event cannot undo a break that came after it.
  const isUndone = and(
    or(ne(breaks.type, "unlinked"), sql`${given("shownBy")} = 'listing'`),
    or(lte(breaks.happened_s, given("happened_s")), sql`${given("shownBy")} <> 'event'`),
  );
  return db.delete(breaks).where(and(or(isOfConnection, isLostSignIn), ne(breaks.type, "mended"), isUndone));
});

/** A shop's connection to a site, or with an empty `location_id`, a whole account's. */
export type Connection = Pick<ConnectionBreak, "location_id" | "site" | "account_id">;

/** Whether the connection was mended after this time. */
export function isMendedAfter(store: Store, connection: Connection, happened_s: number): boolean {
  return laterMend(store).get({ ...connection, happened_s }) !== undefined;
}

export function saveBreak(store: Store, broken: ConnectionBreak): void {
  save(store).run(broken);
}

export function saveMend(
  store: Store,
  connection: Connection,
  happened_s: number,
  shownBy: "event" | "account" | "listing" | "location",
): void {
  clear(store).run({ ...connection, happened_s, shownBy });
  saveBreak(store, { ...connection, type: "mended", reason: null, happened_s, expires_ms: null });
}

export function breaksOf(store: Store, connection: Connection): ConnectionBreak[] {
  return standing(store).all({ ...connection, now: store.now() });
}

export function shopsWithBreakOf(store: Store, account_id: string): string[] {
  return standingOfAccount(store)
    .all({ account_id, now: store.now() })
    .flatMap(({ location_id }) => location_id || []);
}
