// Why a shop's connection to a site may be broken. Most causes are read from the mirror. Those that only an event shows,
// and a listing's loss of its account, are kept in `connection_breaks`, which only this module writes.

import { and, eq, getTableColumns, gt, isNotNull, isNull, lte, ne, or, sql } from "drizzle-orm";
import { given, lookupBy, placeholders, prepared } from "../db/queries.ts";
import {
  connectionBreaks as breaks,
  type ConnectionBreak,
  connectedAccounts,
  listings,
  locations,
} from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { isObject, type JsonObject, objectOf, textOf } from "../lib/json.ts";
import { capitalised, codeInWords } from "../lib/text.ts";
import { accountOfListing, shopsLinkedTo } from "../mirror/resources/listings.ts";
import { recordIn } from "./kind.ts";

/** Google's refusal of the shop itself is an alert apart from its connection to Google, so it counts as another site. */
export const VERIFICATION = "Google verification";

const SITES = ["Google", "Facebook", "Yelp", "Tripadvisor", "LinkedIn", "Pinterest", "Twitter", "Apple"];

/** One spelling for an event's "google", an account's "GoogleAccount" and a listing's "Google Maps". */
export function siteOf(name: unknown): string {
  const words = codeInWords(textOf(name) ?? "").replace(/ ?account$/, "");
  return (
    SITES.find((site) => words.replaceAll(" ", "").includes(site.toLowerCase())) ?? capitalised(words || "directory")
  );
}

export interface Cause {
  /** How much it takes away: 1 is some of the shops, 2 the sign-in, and 3 the connection itself. */
  severity: number;
  headline: string;
  detail: string | null;
  /** Empty if no account is known. */
  account_id: string;
  expires_ms: number | null;
}

type BreakType = Exclude<ConnectionBreak["type"], "mended">;

const BREAKS: Record<BreakType, [severity: number, words: string]> = {
  unreachable: [1, "listing cannot be reached"],
  signed_out: [2, "needs signing in again"],
  disconnected: [3, "disconnected"],
  unlinked: [3, "disconnected"],
  refused: [1, "failed"],
};

/** A severity of 0 is for an account that is sound. */
const ACCOUNT_STATES = new Map<string, [severity: number, words: string]>([
  ["connected", [0, "is connected"]],
  ["match in progress", [0, "is being matched to its locations"]],
  ["connected locations issue", [1, "cannot reach some of its locations"]],
  ["connectivity issue", [1, "has a connection problem"]],
  ["connection issue", [1, "has a connection problem"]],
  ["expired", [2, "must sign in again, as its sign-in has expired"]],
  ["credentials invalidated", [2, "must sign in again, as its sign-in is no longer accepted"]],
  ["disconnected", [3, "is disconnected"]],
  ["not connected", [3, "is disconnected"]],
]);

/** `state` is a sentence such as "The account ann@example.com is disconnected." */
export function stateOfAccount(
  record: JsonObject,
  isRemoved = false,
): { site: string; severity: number; state: string } {
  const issue = textOf(record.connectivityIssue) || textOf(objectOf(record.connectivityIssue).issue);
  const status = codeInWords(textOf(record.status) ?? "unknown");
  const code =
    isRemoved || ACCOUNT_STATES.get(status)?.[0] === 3 ? "disconnected" : issue ? codeInWords(issue) : status;
  const [severity, words] = ACCOUNT_STATES.get(code) ?? [Number(Boolean(issue)), `reports "${code}"`];
  const state = `The account${textOf(record.email) ? ` ${record.email}` : ""} ${words}.`;
  return { site: siteOf(record.connectedAccountType ?? "unknown"), severity, state };
}

function googleStatusIn({ googleVerificationStatus: given }: JsonObject): string {
  const { status, message } = isObject(given) ? given : { status: given, message: null };
  return [textOf(status) && codeInWords(String(status)), textOf(message)].filter(Boolean).join(", ");
}

/** The provider does not list the statuses, so this goes by what they say. */
export function isRefusedByGoogle(location: JsonObject): boolean {
  return /suspen|reject|fail|duplicat/i.test(googleStatusIn(location));
}

export const accountById = lookupBy(connectedAccounts, "id");
const locationById = lookupBy(locations, "id");
const linksOfShop = prepared((db) =>
  db
    .select({ account: sql<string>`${accountOfListing}`, site_name: listings.site_name })
    .from(listings)
    .where(and(eq(listings.location_id, given("shop")), isNull(listings.deleted_at), isNotNull(accountOfListing))),
);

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

/** The shops that are linked to the account, or that a break of it has named. */
export function shopsOfAccount(store: Store, account_id: string): string[] {
  const named = standingOfAccount(store).all({ account_id, now: store.now() });
  return [...new Set([...shopsLinkedTo(store, account_id), ...named.flatMap(({ location_id }) => location_id || [])])];
}

/** The site to which an account connects. The listing's name serves until the account has been read. */
export function siteOfAccount(store: Store, id: string, otherwise: unknown): string {
  return siteOf(accountById(store).get({ id })?.type ?? otherwise);
}

function causeOf({ site, type, reason, account_id, expires_ms }: ConnectionBreak): Cause {
  const [severity, words] = BREAKS[type as BreakType];
  return { severity, headline: `${site} ${words}`, detail: reason, account_id, expires_ms };
}

/** What a read of the account shows, and then what events have said of the whole of it. */
export function causesOfAccount(store: Store, account_id: string, site: string): Cause[] {
  const row = accountById(store).get({ id: account_id });
  const { severity, state } = stateOfAccount(recordIn(row), row?.deleted_at !== null);
  const read = {
    severity,
    headline: `${site} account needs reconnecting`,
    detail: state,
    account_id,
    expires_ms: null,
  };
  return [
    ...(row && severity > 0 ? [read] : []),
    ...breaksOf(store, { location_id: "", site, account_id }).map(causeOf),
  ];
}

/** The shop's own causes come first, so that it is given its own reason and no other shop's. */
export function causesAt(store: Store, shop: string, site: string): Cause[] {
  const own = breaksOf(store, { location_id: shop, site, account_id: "" }).map(causeOf);
  if (site === VERIFICATION) {
    const record = recordIn(locationById(store).get({ id: shop }));
    const detail = `Its status is: ${googleStatusIn(record)}`;
    const read = { severity: 1, headline: `${site} failed`, detail, account_id: "", expires_ms: null };
    return [...(isRefusedByGoogle(record) ? [read] : []), ...own];
  }
  const links = linksOfShop(store)
    .all({ shop })
    .filter(({ account, site_name }) => siteOfAccount(store, account, site_name) === site);
  return [...own, ...links.flatMap(({ account }) => causesOfAccount(store, account, site))];
}
