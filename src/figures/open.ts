// What is open, for the page and the built-in reports. Nothing is left out for its age.

import { and, desc, eq, getViewSelectedFields, gte, isNotNull, or, sql } from "drizzle-orm";
import { type AlertKindName, byKind } from "../alerts/kinds/index.ts";
import type { OpenAlert } from "../alerts/open.ts";
import type { Db } from "../db/queries.ts";
import { alerts, locations, openAlerts, reviews } from "../db/schema.ts";
import { DAY, iso } from "../lib/clock.ts";
import type { JsonObject } from "../lib/json.ts";
import { counted } from "../lib/text.ts";
import { DASHBOARD } from "../provider/ids.ts";

export type OpenTrouble = OpenAlert & { resource: string; facts: JsonObject };

/** Within a kind: what takes more away, or has fewer stars. */
const weightOf = ({ facts }: OpenTrouble): number => Number(facts.severity ?? -Number(facts.rating ?? 1));

function daysSince({ opened_at }: { opened_at: string }, nowMs: number): number {
  return Math.max(0, Math.floor((nowMs - Date.parse(opened_at)) / DAY));
}

/** A review that is both bad and flagged is one trouble. It counts as bad, and takes the flag's place and words. */
function oneForEachReview<Trouble extends OpenTrouble>(troubles: Trouble[]): Trouble[] {
  const ofKind = (kind: AlertKindName): Map<string, Trouble> =>
    new Map(troubles.filter((each) => each.kind === kind).map((each) => [each.resource_id, each]));
  const [bad, flagged] = [ofKind("bad_reviews"), ofKind("flagged_reviews")];
  return troubles.flatMap((each) => {
    if (each.kind === "flagged_reviews") return { ...(bad.get(each.resource_id) ?? each), what: each.what };
    return each.kind === "bad_reviews" && flagged.has(each.resource_id) ? [] : each;
  });
}

/** Every open alert, worst first: by kind, then by how bad it is, then the oldest. */
export function openTroubles({ db }: { db: Db }, nowMs: number): OpenTrouble[] {
  const open = db
    .select({ ...getViewSelectedFields(openAlerts), resource: alerts.resource, facts: alerts.facts })
    .from(openAlerts)
    .innerJoin(alerts, eq(alerts.id, openAlerts.id))
    .all()
    .map((alert) => ({ ...alert, days: daysSince(alert, nowMs) }))
    .sort((a, b) => byKind(a, b) || weightOf(b) - weightOf(a) || a.opened_at.localeCompare(b.opened_at) || a.id - b.id);
  return oneForEachReview(open);
}

/** `closed_at` is when it was dismissed. One that has since run out of time cannot be reopened. */
export type DismissedTrouble = OpenTrouble & { dismissed_by: string; closed_at: string; canReopen: boolean };

/** Longer than a month, so that a monthly report has them all. */
const EXPIRED_SHOWN_FOR_MS = 35 * DAY;

/** The latest first. One stays for a while after it would have closed by itself, so that it cannot be hidden on its last day. */
export function dismissedTroubles({ db }: { db: Db }, nowMs: number): DismissedTrouble[] {
  const { id, kind, resource, resource_id, location_id, what, facts, opened_at } = alerts;
  const stands = eq(alerts.ending, "dismissed");
  const dismissed = db
    .select({
      ...{ id, kind, resource, resource_id, location_id, what, facts, opened_at },
      ...{ location_name: locations.name, store_id: locations.store_id, city: locations.city },
      url: sql<string>`coalesce(${reviews.url}, ${DASHBOARD})`,
      dismissed_by: sql<string>`${alerts.dismissed_by}`,
      closed_at: sql<string>`${alerts.closed_at}`,
      canReopen: sql`${stands}`.mapWith(Boolean),
    })
    .from(alerts)
    .leftJoin(locations, eq(locations.id, location_id))
    .leftJoin(reviews, eq(reviews.id, resource_id))
    .where(and(isNotNull(alerts.dismissed_by), or(stands, gte(alerts.closed_at, iso(nowMs - EXPIRED_SHOWN_FOR_MS)))))
    .orderBy(desc(alerts.closed_at))
    .all();
  return oneForEachReview(dismissed.map((alert) => ({ ...alert, days: daysSince(alert, nowMs) })));
}

const NOUNS: Partial<Record<AlertKindName, [one: string, many?: string]>> = {
  broken_connections: ["broken connection"],
  bad_reviews: ["unanswered bad review"],
  flagged_reviews: ["flagged review"],
  failing_listings: ["failing listing"],
  refused_posts: ["refused post or reply", "refused posts or replies"],
};

/** "1 broken connection, 2 unanswered bad reviews", or an empty string. */
export function countsInWords(troubles: Pick<OpenAlert, "kind">[]): string {
  return Object.entries(NOUNS)
    .flatMap(([kind, nouns]) => {
      const { length } = troubles.filter((each) => each.kind === kind);
      return length > 0 ? counted(length, ...nouns) : [];
    })
    .join(", ");
}
