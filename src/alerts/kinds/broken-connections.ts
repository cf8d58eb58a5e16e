// A shop's connection to a site no longer works, or Google has refused the shop. A break can show as an event, as a change
// to the account and as a listing that loses it, in any order. Whichever comes, `update` works out what is wrong now.

import { eq, sql } from "drizzle-orm";
import { breaksOf, type Connection, isMendedAfter, saveBreak, saveMend } from "../../db/connection-breaks.ts";
import { changeById } from "../../db/logs.ts";
import { given, lookupBy, prepared } from "../../db/queries.ts";
import { type AlertRow, type ConnectionBreak, events, listings } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, SECOND } from "../../lib/clock.ts";
import { objectOf, parseJson, textOf } from "../../lib/json.ts";
import { locationById } from "../../mirror/resources/locations.ts";
import { isRefusedByGoogle, siteOf, stateOfAccount } from "../../provider/connections.ts";
import { type EventType, subjectOf } from "../../provider/events.ts";
import { isoTimeOf } from "../../provider/fields.ts";
import { opaqueIdOf } from "../../provider/ids.ts";
import { alertsAt, closeAlert, type Ending, ifCurrent, isStanding, lastAlertAbout, raise } from "../alert-log.ts";
import {
  accountById,
  type Cause,
  causesAt,
  causesOfAccount,
  shopsOfAccount,
  siteOfAccount,
  VERIFICATION,
} from "../connection-causes.ts";
import { type AlertKind, recordIn, type Seen, withoutChange } from "../kind.ts";

const kind = "broken_connections";

/** For a break that no read can show to be mended. */
const UNSEEN_LIFETIME_MS = 7 * DAY;

/** `severity` is the worst that the alert has been. */
export type ConnectionFacts = Pick<Cause, "headline" | "detail" | "severity"> & { site: string };

const factsOf = (alert: AlertRow): ConnectionFacts => alert.facts as ConnectionFacts;
const nowInSeconds = (store: Store): number => Math.floor(store.clock.now() / SECOND);

/** Gives a connection's alert the worst cause that stands, or closes it if none does. */
function update(store: Store, seen: Seen, connection: Connection, ending: Ending = "mended"): void {
  const { location_id: shop, site, account_id } = connection;
  const ofSite = shop ? alertsAt(store, kind, shop).filter((each) => factsOf(each).site === site) : [];
  const last = shop ? (ofSite.find(isStanding) ?? ofSite[0]) : lastAlertAbout(store, kind, account_id, null);
  const current = ifCurrent(store, last);
  const causes = shop ? causesAt(store, shop, site) : causesOfAccount(store, account_id, site);
  // Of equals the first is taken, unless another can give a reason.
  const [worst] = causes.sort((a, b) => b.severity - a.severity || Number(!a.detail) - Number(!b.detail));
  if (!worst || seen.cause === "silent") {
    closeAlert(store, current, seen.cause === "silent" ? "removed" : ending);
    return;
  }

  const { headline, detail, severity } = worst;
  const severityBefore = current ? factsOf(current).severity : 0;
  const about = worst.account_id
    ? { resource: "connected_account", resource_id: worst.account_id }
    : { resource: site === VERIFICATION ? "location" : "connection", resource_id: shop };
  raise(store, seen, current, {
    kind,
    about,
    location_id: shop || null,
    what: [headline, detail].filter(Boolean).join(": "),
    facts: { site, headline, detail, severity: Math.max(severity, severityBefore) } satisfies ConnectionFacts,
    isWorse: severity > severityBefore,
    // A removed account that serves no shop could never be mended.
    expires: worst.expires_ms ?? (!shop && seen.verb === "deleted" ? store.now() + UNSEEN_LIFETIME_MS : null),
  });
}

/** An account has an alert of its own only while it has no known shop. */
function updateAccount(store: Store, seen: Seen, connection: Connection, shops: string[]): void {
  for (const location_id of shops) update(store, seen, { ...connection, location_id });
  if (shops.length === 0) update(store, seen, { ...connection, location_id: "" });
  else closeAlert(store, lastAlertAbout(store, kind, connection.account_id, null), "moved");
}

/** A change or event is stored with an alert only if it shows the break. */
const showing = (seen: Seen, showsBreak: boolean): Seen =>
  showsBreak ? { ...seen, isOnlyAboutAlert: true } : { ...seen, row_id: null };

function account(store: Store, seen: Seen): void {
  const account_id = seen.resource_id;
  const row = accountById(store).get({ id: account_id });
  if (!row) {
    closeAlert(store, lastAlertAbout(store, kind, account_id, null), "removed");
    return;
  }
  const { site, severity, state } = stateOfAccount(recordIn(row), row.deleted_at !== null);
  const before = stateOfAccount({ ...recordIn(row), ...seen.previous });
  const shops = shopsOfAccount(store, account_id);
  if (severity === 0 && before.severity > 0)
    for (const location_id of ["", ...shops])
      saveMend(store, { location_id, site, account_id }, nowInSeconds(store), "account");
  if (row.deleted_at !== null && seen.verb === "recheck" && shops.length === 0) return;
  const showsBreak = severity > 0 && (seen.verb !== "updated" || state !== before.state);
  updateAccount(store, showing(seen, showsBreak), { location_id: "", site, account_id }, shops);
}

const listingById = lookupBy(listings, "id");

function listing(store: Store, seen: Seen): void {
  const row = listingById(store).get({ id: seen.resource_id });
  if (!row) return;
  const isLive = row.deleted_at === null;
  const { connectedAccountId } = recordIn(row);
  const [linked, lost] = [opaqueIdOf(connectedAccountId), opaqueIdOf(seen.previous.connectedAccountId)];
  const own = { location_id: row.location_id, site: siteOf(row.site_name), account_id: lost ?? "" };
  const isUnlinked = isLive && lost !== null && connectedAccountId === null;
  const isRelinked = linked !== null && "connectedAccountId" in seen.previous;
  if (!linked && !isUnlinked && isLive) return;

  const sites = new Set([null, linked, lost].map((id) => siteOfAccount(store, id ?? "", row.site_name)));
  const reason = "The listing is no longer linked to an account.";
  if (isUnlinked)
    saveBreak(store, { ...own, type: "unlinked", reason, happened_s: nowInSeconds(store), expires_ms: null });
  for (const site of sites) {
    const isMend = isRelinked || (!isLive && breaksOf(store, { ...own, site }).length > 0);
    if (isMend) saveMend(store, { ...own, site }, nowInSeconds(store), "listing");
    update(store, showing(seen, isUnlinked), { ...own, site }, isLive ? "mended" : "removed");
  }
}

function location(store: Store, seen: Seen): void {
  const shop = seen.resource_id;
  const record = recordIn(locationById(store).get({ id: shop }));
  const connection = { location_id: shop, site: VERIFICATION, account_id: "" };
  const isRefused = isRefusedByGoogle(record);
  if (!isRefused && isRefusedByGoogle({ ...record, ...seen.previous }))
    saveMend(store, connection, nowInSeconds(store), "location");
  // Only the list gives the status, so a change from a read by id just before it shows nothing wrong.
  const change = changeById(store).get({ id: seen.row_id });
  const showsBreak =
    isRefusedByGoogle(recordIn(change)) && (seen.isFirstLook || "googleVerificationStatus" in seen.previous);
  update(store, showsBreak ? seen : { ...seen, row_id: null }, connection);
  if (seen.verb !== "recheck") return;
  for (const site of new Set(alertsAt(store, kind, shop).map((each) => factsOf(each).site)))
    update(store, seen, { ...connection, site });
}

const EVENTS: Partial<Record<EventType, ConnectionBreak["type"]>> = {
  "connection.location_connected": "mended",
  "connection.location_disconnected": "disconnected",
  "connection.reauth_required": "signed_out",
  "connection.listing_inaccessible": "unreachable",
  "connection.google_verification_verified": "mended",
  "connection.google_verification_failed": "refused",
};

// A transient failure means only that the provider could not fetch the status.
const isBreakEvent = sql`(
  ${events.type} IN ('connection.reauth_required', 'connection.listing_inaccessible', 'connection.location_disconnected')
  OR ${events.type} = 'connection.google_verification_failed' AND ${events.body} ->> '$.data.failure_type' IS NOT 'transient')`;

const eventById = prepared((db) =>
  db
    .select({ type: events.type, body: events.body, isBreakEvent })
    .from(events)
    .where(eq(events.id, given("id"))),
);

function event(store: Store, seen: Seen): void {
  const row = eventById(store).get({ id: seen.row_id });
  const type = EVENTS[row?.type as EventType];
  if (!row || !type || (type !== "mended" && !row.isBreakEvent)) return;
  const payload = objectOf(parseJson(row.body ?? ""));
  const { platform, reason } = objectOf(payload.data);
  const { locationId, accountId } = subjectOf(payload);
  const isVerification = row.type?.includes("verification");
  const account_id = (!isVerification && accountId) || "";
  const site = isVerification ? VERIFICATION : siteOfAccount(store, account_id, platform ?? "account");
  const own = { location_id: locationId ?? "", site, account_id };
  const happened_s = Math.floor(Date.parse(isoTimeOf(payload.timestamp) ?? store.stamp()) / SECOND);
  // A lost sign-in is the whole account's, whichever shop the event names, and so is its mend.
  const whole = account_id && (type === "signed_out" || type === "mended") ? [{ ...own, location_id: "" }] : [];
  // Each of an account's shops may get such an event, and the others need a look only for the first.
  const turnsWhole = whole.some((each) => breaksOf(store, each).length > 0 === (type === "mended"));
  const others = account_id && (turnsWhole || !locationId) ? shopsOfAccount(store, account_id) : [];

  if (type === "mended") for (const each of [...whole, own]) saveMend(store, each, happened_s, "event");
  else if (![...whole, own].some((each) => isMendedAfter(store, each, happened_s))) {
    const broken = { type, happened_s, expires_ms: store.now() + UNSEEN_LIFETIME_MS };
    // The reason may name the shop, so the account's other shops do not get it.
    for (const each of whole) saveBreak(store, { ...each, ...broken, reason: null });
    saveBreak(store, { ...own, ...broken, reason: textOf(reason) });
  } else return;
  const shops = new Set([...(locationId ? [locationId] : []), ...others]);
  updateAccount(store, showing(seen, type !== "mended"), own, [...shops]);
}

function expire(store: Store, alert: AlertRow): void {
  const { location_id, resource, resource_id } = alert;
  const connection = { location_id: location_id ?? "", site: factsOf(alert).site, account_id: resource_id };
  if (!location_id && accountById(store).get({ id: resource_id })?.deleted_at) closeAlert(store, alert, "expired");
  else update(store, withoutChange("news", resource, resource_id), connection, "expired");
}

export const brokenConnections: AlertKind = {
  sees: { connected_account: account, listing, location, event },
  expire,
  suspects: () => ({ connected_account: sql`1`, location: sql`1` }),
  inEvents: isBreakEvent,
};
