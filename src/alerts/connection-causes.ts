// Why a shop's connection to a site may be broken. Most causes are read from the mirror. Those that only an event shows,
// and a listing's loss of its account, are kept in `connection_breaks`.

import { and, eq, isNotNull, isNull, sql } from "drizzle-orm";
import { breaksOf, shopsWithBreakOf } from "../db/connection-breaks.ts";
import { given, lookupBy, prepared } from "../db/queries.ts";
import { type ConnectionBreak, connectedAccounts, listings } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { accountOfListing, shopsLinkedTo } from "../mirror/resources/listings.ts";
import { locationById } from "../mirror/resources/locations.ts";
import { googleStatusIn, isRefusedByGoogle, siteOf, stateOfAccount } from "../provider/connections.ts";
import { recordIn } from "./kind.ts";

/** Google's refusal of the shop itself is an alert apart from its connection to Google, so it counts as another site. */
export const VERIFICATION = "Google verification";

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

export const accountById = lookupBy(connectedAccounts, "id");
const linksOfShop = prepared((db) =>
  db
    .select({ account: sql<string>`${accountOfListing}`, site_name: listings.site_name })
    .from(listings)
    .where(and(eq(listings.location_id, given("shop")), isNull(listings.deleted_at), isNotNull(accountOfListing))),
);

/** The shops that are linked to the account, or that a break of it has named. */
export function shopsOfAccount(store: Store, account_id: string): string[] {
  return [...new Set([...shopsLinkedTo(store, account_id), ...shopsWithBreakOf(store, account_id)])];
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
  const headline = `${site} account needs reconnecting`;
  const read = row && severity > 0 ? [{ severity, headline, detail: state, account_id, expires_ms: null }] : [];
  return [...read, ...breaksOf(store, { location_id: "", site, account_id }).map(causeOf)];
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
