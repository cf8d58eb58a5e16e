// What is open, for the page and the built-in reports. Nothing is left out for its age.

import { eq, getViewSelectedFields } from "drizzle-orm";
import { type AlertKindName, byKind } from "../alerts/kinds/index.ts";
import type { OpenAlert } from "../alerts/open.ts";
import type { Db } from "../db/queries.ts";
import { alerts, openAlerts } from "../db/schema.ts";
import { DAY } from "../lib/clock.ts";
import type { JsonObject } from "../lib/json.ts";
import { counted } from "../lib/text.ts";

export type OpenTrouble = OpenAlert & { resource: string; facts: JsonObject };

/** Within a kind: what takes more away, or has fewer stars. */
const weightOf = ({ facts }: OpenTrouble): number => Number(facts.severity ?? -Number(facts.rating ?? 1));

/** Every open alert, worst first: by kind, then by how bad it is, then the oldest. */
export function openTroubles({ db }: { db: Db }, nowMs: number): OpenTrouble[] {
  return db
    .select({ ...getViewSelectedFields(openAlerts), resource: alerts.resource, facts: alerts.facts })
    .from(openAlerts)
    .innerJoin(alerts, eq(alerts.id, openAlerts.id))
    .all()
    .map((alert) => ({ ...alert, days: Math.max(0, Math.floor((nowMs - Date.parse(alert.opened_at)) / DAY)) }))
    .sort((a, b) => byKind(a, b) || weightOf(b) - weightOf(a) || a.opened_at.localeCompare(b.opened_at) || a.id - b.id);
}

const NOUNS: Partial<Record<AlertKindName, [one: string, many?: string]>> = {
  broken_connections: ["broken connection"],
  bad_reviews: ["unanswered bad review"],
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
