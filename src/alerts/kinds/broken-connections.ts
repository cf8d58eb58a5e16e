// A connected account no longer works, or Google has refused a shop. One break can show in several ways and in any order:
// as an event for each shop, as a change to the account, and as a listing that loses it. Each is a sign, and the signs
// of one break share one alert.

import { and, eq, getTableColumns, isNull, sql } from "drizzle-orm";
import { alertById, changeById } from "../../db/logs.ts";
import { given, lookupBy, prepared } from "../../db/queries.ts";
import {
  type AlertRow,
  alerts,
  connectedAccounts,
  events,
  isBrokenConnection,
  listings,
  locations,
} from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../lib/clock.ts";
import { isObject, type JsonObject, objectOf, parseJson, textOf } from "../../lib/json.ts";
import { capitalised, codeInWords } from "../../lib/text.ts";
import { shopsLinkedTo } from "../../mirror/resources/listings.ts";
import { standingOf } from "../../mirror/resources/locations.ts";
import { type EventType, knownType, subjectOf } from "../../provider/events.ts";
import { isoTimeOf } from "../../provider/fields.ts";
import { opaqueIdOf } from "../../provider/ids.ts";
import { alertsAbout, closeAlert, closeAlertAt, isOpen, keepAlert, moveAlert, openAlert } from "../alert-log.ts";
import { type AlertKind, recordIn, type Sighting } from "../kind.ts";

const KIND = "broken_connections";

/** For a break that no read can show to be mended. */
const UNSEEN_LIFETIME_MS = 7 * DAY;

/** A dropped webhook is made up for by a sweep, and the slowest that can find a broken connection is hourly. */
const SAME_BREAK_MS = 2 * HOUR;

/** An account that loses several shops at once sends an event for each. */
const SAME_BURST_MS = 10 * MINUTE;

export type ConnectionFacts = {
  /** What the read that shows it was of. Null if only an event does, or if the account is gone. */
  shownBy: "account" | "listing" | "location" | null;
  /** It is the account that is broken, and not just its link to one shop. */
  isWhole: boolean;
  isRemoved?: boolean;
  platform: string;
  headline: string;
  detail: string | null;
};

interface Sign extends ConnectionFacts {
  about: Pick<AlertRow, "resource" | "resource_id">;
  shops: string[];
}

const factsOf = (alert: AlertRow): ConnectionFacts => alert.facts as ConnectionFacts;

function openAbout(store: Store, { resource, resource_id }: Sign["about"]): AlertRow[] {
  return alertsAbout(store, KIND, resource_id).filter((alert) => isOpen(alert) && alert.resource === resource);
}

/** `brokeAfterMs` is the last time at which the thing is known to have been sound. */
function isSameBreak(alert: AlertRow, sign: Sign, brokeAfterMs: number): boolean {
  const { shownBy, isWhole, isRemoved } = factsOf(alert);
  const coversIt = isWhole || (!sign.isWhole && sign.shops.every((shop) => alert.shops.includes(shop)));
  if (coversIt && (shownBy || isRemoved)) return true;
  return brokeAfterMs - alert.opened_ms <= (coversIt || sign.isWhole ? SAME_BREAK_MS : SAME_BURST_MS);
}

function sawBreak(store: Store, seen: Sighting, sign: Sign): void {
  const { about, shops, ...facts } = sign;
  const open = openAbout(store, about);
  const matches = open.filter((alert) => isSameBreak(alert, sign, seen.seen_before_ms ?? store.now()));
  const same =
    matches.find((alert) => factsOf(alert).isWhole) ??
    matches.find((alert) => alert.shops.some((shop) => shops.includes(shop))) ??
    matches[0];
  const what = [facts.headline, facts.detail].filter(Boolean).join(": ");
  const lastsMs = facts.shownBy ? undefined : UNSEEN_LIFETIME_MS;
  if (!same) {
    // An older alert that only an event showed was probably mended unseen.
    for (const older of open.filter((alert) => !factsOf(alert).shownBy))
      for (const shop of shops) closeAlertAt(store, alertById(store).get(older) ?? older, shop, "superseded");
    openAlert(store, seen, { kind: KIND, about, shops, what, facts, lastsMs });
    return;
  }
  // A shop that has an alert of its own for this break is not told of it again.
  const toldApart = matches.flatMap((alert) => (alert === same ? [] : alert.shops));
  const allShops = [...same.shops, ...shops.filter((shop) => !toldApart.includes(shop))];
  const known = factsOf(same);
  const saysMore =
    facts.isRemoved || facts.shownBy === "account" || (facts.shownBy !== null && !known.shownBy && !known.isWhole);
  const expires_ms = lastsMs === undefined ? null : store.now() + lastsMs;
  const update = saysMore
    ? { what, facts, expires_ms }
    : { facts: { ...known, isWhole: known.isWhole || facts.isWhole } };
  keepAlert(
    store,
    same,
    seen,
    { shops: allShops, ...update },
    seen.resource === "event" || saysMore || facts.shownBy === "listing",
  );
}

// What reads show

const ACCOUNT_STATES = new Map([
  ["expired", "must sign in again, as its sign-in has expired"],
  ["credentials invalidated", "must sign in again, as its sign-in is no longer accepted"],
  ["connected locations issue", "cannot reach some of its locations"],
  ["connectivity issue", "has a connection problem"],
  ["connection issue", "has a connection problem"],
  ["disconnected", "is disconnected"],
  ["not connected", "is disconnected"],
  ["match in progress", "is being matched to its locations"],
  ["connected", "is connected"],
]);

/** "Google", and "The account ann@example.com is disconnected." */
export function accountInWords(record: JsonObject, isRemoved: boolean): { platform: string; state: string } {
  const issue = textOf(record.connectivityIssue) || objectOf(record.connectivityIssue).issue;
  const code = isRemoved ? "disconnected" : codeInWords(String(issue || record.status || "unknown"));
  return {
    platform: capitalised(codeInWords(textOf(record.connectedAccountType) ?? "unknown").replace(/ ?account$/, "")),
    state: `The account${textOf(record.email) ? ` ${record.email}` : ""} ${ACCOUNT_STATES.get(code) ?? `reports "${code}"`}.`,
  };
}

const isBroken = isBrokenConnection(sql`${connectedAccounts.status}`, sql`${connectedAccounts.issue}`);
const accountById = prepared((db) =>
  db
    .select({ ...getTableColumns(connectedAccounts), isBroken })
    .from(connectedAccounts)
    .where(eq(connectedAccounts.id, given("id"))),
);
const listingById = lookupBy(listings, "id");
const locationById = lookupBy(locations, "id");

function account(store: Store, seen: Sighting): void {
  const about = { resource: "connected_account", resource_id: seen.resource_id };
  const row = accountById(store).get({ id: seen.resource_id });
  const isRemoved = row?.deleted_at !== null;
  if (isRemoved ? seen.verb === "deleted" && seen.cause !== "silent" : row.isBroken) {
    const { platform, state } = accountInWords(recordIn(row), isRemoved);
    const facts = {
      isWhole: true,
      isRemoved,
      platform,
      headline: `${platform} account needs reconnecting`,
      detail: state,
    };
    sawBreak(store, seen, {
      about,
      shops: shopsLinkedTo(store, seen.resource_id),
      shownBy: isRemoved ? null : "account",
      ...facts,
    });
    return;
  }
  for (const alert of openAbout(store, about)) {
    const facts = factsOf(alert);
    if (seen.cause === "silent" || (!row && facts.shownBy === "account")) closeAlert(store, alert, "removed");
    else if (!isRemoved && (facts.shownBy === "account" || facts.isRemoved)) closeAlert(store, alert, "mended");
  }
}

function listing(store: Store, seen: Sighting): void {
  const row = listingById(store).get({ id: seen.resource_id });
  if (!row) return;
  const { location_id: shop } = row;
  const record = recordIn(row);
  const [linkedTo, lost] = [opaqueIdOf(record.connectedAccountId), opaqueIdOf(seen.previous.connectedAccountId)];
  const platform = row.site_name || "Directory";

  if (row.deleted_at !== null || (linkedTo && "connectedAccountId" in seen.previous)) {
    const isAboutIt = (alert: AlertRow): boolean =>
      factsOf(alert).shownBy === "listing" && factsOf(alert).platform === platform;
    for (const alert of openConnections(store).filter(isAboutIt))
      closeAlertAt(store, alert, shop, linkedTo ? "mended" : "removed");
  } else if (lost && record.connectedAccountId === null) {
    const facts = {
      platform,
      headline: `${platform} disconnected`,
      detail: "The listing is no longer linked to an account.",
    };
    const about = { resource: "connected_account", resource_id: lost };
    sawBreak(store, seen, { about, shops: [shop], shownBy: "listing", isWhole: false, ...facts });
  }
  if (!linkedTo || row.deleted_at !== null) return;
  // Accounts are read before listings, so a broken account learns only now which shops it serves.
  const open = openAbout(store, { resource: "connected_account", resource_id: linkedTo });
  const broken = open.find((alert) => factsOf(alert).shownBy === "account");
  if (broken && !open.some(({ shops }) => shops.includes(shop)) && standingOf(store, shop) !== "inactive")
    moveAlert(store, broken, [...broken.shops, shop].sort());
}

function googleStatusIn({ googleVerificationStatus: given }: JsonObject): string {
  const { status, message } = isObject(given) ? given : { status: given, message: null };
  return [textOf(status) && codeInWords(String(status)), textOf(message)].filter(Boolean).join(", ");
}

/** The provider does not list the statuses, so this goes by what they say. */
export function isRefusedByGoogle(location: JsonObject): boolean {
  return /suspen|reject|fail|duplicat/i.test(googleStatusIn(location));
}

function location(store: Store, seen: Sighting): void {
  const about = { resource: "location", resource_id: seen.resource_id };
  const record = recordIn(locationById(store).get({ id: seen.resource_id }));
  const open = openAbout(store, about);
  const shown = open.find((alert) => factsOf(alert).shownBy);
  if (!isRefusedByGoogle(record)) closeAlert(store, shown, "mended");
  else if (!shown || "googleVerificationStatus" in seen.previous) {
    const facts = {
      platform: "Google",
      headline: "Google verification failed",
      detail: `Its status is: ${googleStatusIn(record)}`,
    };
    // Only the list gives the status, so a change from a read by id just before it shows nothing wrong.
    const isShown = isRefusedByGoogle(recordIn(changeById(store).get({ id: seen.row_id })));
    sawBreak(store, isShown ? seen : { ...seen, row_id: null }, {
      about,
      shops: [seen.resource_id],
      shownBy: "location",
      isWhole: false,
      ...facts,
    });
  }
}

// What events show

export const CONNECTION_NEWS: Partial<Record<EventType, string>> = {
  "connection.location_connected": "connected",
  "connection.location_disconnected": "disconnected",
  "connection.reauth_required": "needs signing in again",
  "connection.listing_inaccessible": "listing cannot be reached",
  "connection.google_verification_verified": "verification passed",
  "connection.google_verification_failed": "verification failed",
};

// A transient failure means only that the provider could not fetch the status.
const showsBreak = sql`(
  ${events.type} IN ('connection.reauth_required', 'connection.listing_inaccessible', 'connection.location_disconnected')
  OR ${events.type} = 'connection.google_verification_failed' AND ${events.body} ->> '$.data.failure_type' IS NOT 'transient')`;

const eventWithVerdict = prepared((db) =>
  db
    .select({ type: events.type, body: events.body, showsBreak })
    .from(events)
    .where(eq(events.id, given("id"))),
);

function openConnections(store: Store): AlertRow[] {
  return store.db
    .select()
    .from(alerts)
    .where(and(isNull(alerts.closed_at), eq(alerts.kind, KIND)))
    .all();
}

/** Whether the provider built this webhook before an alert about the same thing was mended. It gives whole seconds. */
function isLate(store: Store, { about, shops }: Sign, builtAt: unknown): boolean {
  const builtBy = Date.parse(isoTimeOf(builtAt) ?? "") + SECOND;
  const recently = store.clock.now() - SAME_BREAK_MS;
  return alertsAbout(store, KIND, about.resource_id).some(
    (alert) =>
      alert.ending === "mended" &&
      Date.parse(alert.closed_at ?? "") >= Math.max(builtBy, recently) &&
      (factsOf(alert).isWhole || alert.shops.some((shop) => shops.includes(shop))),
  );
}

/** What a read shows to be broken stays so until a read says otherwise, as the event may be older than the break. */
function sawMend(store: Store, { about, shops: [shop = ""], platform }: Sign): void {
  for (const alert of openConnections(store).filter((each) => !factsOf(each).shownBy)) {
    const facts = factsOf(alert);
    const isSameThing = alert.resource === about.resource && alert.resource_id === about.resource_id;
    const isOtherAccount =
      alert.resource !== "location" && about.resource !== "location" && facts.platform === platform;
    if (isSameThing && facts.isWhole && !facts.isRemoved) closeAlert(store, alert, "mended");
    else if (isSameThing || isOtherAccount) closeAlertAt(store, alert, shop, "mended");
  }
}

function event(store: Store, seen: Sighting): void {
  const row = eventWithVerdict(store).get({ id: seen.row_id });
  const type = knownType(row?.type ?? null);
  if (!row || !type) return;
  const payload = objectOf(parseJson(row.body ?? ""));
  const data = objectOf(payload.data);
  const { locationId, accountId } = subjectOf(payload);
  const isVerification = type.includes("verification");
  const platform = capitalised(textOf(data.platform) ?? "account");
  const sign: Sign = {
    about:
      accountId && !isVerification
        ? { resource: "connected_account", resource_id: accountId }
        : { resource: isVerification ? "location" : "connection", resource_id: locationId ?? "" },
    shops: locationId ? [locationId] : [],
    shownBy: null,
    isWhole: type === "connection.reauth_required",
    platform,
    headline: `${platform} ${CONNECTION_NEWS[type]}`,
    detail: textOf(data.reason),
  };
  if (!row.showsBreak) {
    if (!type.endsWith("failed")) sawMend(store, sign);
  } else if (!isLate(store, sign, payload.timestamp)) sawBreak(store, seen, sign);
}

export const brokenConnections: AlertKind = {
  sees: { connected_account: account, listing, location, event },
  suspects: () => ({ connected_account: isBroken, location: sql`1` }),
  inEvents: showsBreak,
};
