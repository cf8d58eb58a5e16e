// Opens again the alerts whose rows a salvage has lost. Most can be worked out from the mirror, but one that tells of a
// change, such as a new phone number or a lowered rating, cannot.

import { and, eq, gte, inArray, isNull, min, ne, notInArray, or, sql } from "drizzle-orm";
import { noteForAlerts } from "../db/alert-queue.ts";
import { alertEvidence, alerts, changes, isBadReview, reviews, tellings, type Verb } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { iso } from "../lib/clock.ts";
import { dropEvidenceOfLostAlerts } from "./alert-log.ts";
import { ALERT_LIFETIME_MS } from "./kind.ts";

/** Notes the change that opened each lost alert, if someone is still owed it or it would still be open. Needs a transaction. */
export function noteLostAlerts(store: Store): void {
  const { db, clock } = store;
  const isLost = notInArray(alertEvidence.alert_id, db.select({ id: alerts.id }).from(alerts));
  const owed = db
    .select({ id: tellings.alert_id })
    .from(tellings)
    .where(and(isNull(tellings.told_at), ne(tellings.state, "sent_as_row")));
  const unanswered = db
    .select({ id: reviews.id })
    .from(reviews)
    .where(and(isBadReview(sql`${reviews.rating}`), eq(reviews.responded, 0)));
  const wouldBeOpen = and(
    eq(changes.type, "review.updated"),
    gte(changes.changed_at, iso(clock.now() - ALERT_LIFETIME_MS)),
    inArray(changes.resource_id, unanswered),
  );
  const openings = db
    .select({ id: min(alertEvidence.row_id) })
    .from(alertEvidence)
    .innerJoin(changes, eq(changes.id, alertEvidence.row_id))
    .where(
      and(
        isLost,
        eq(alertEvidence.stream, "changes"),
        eq(alertEvidence.is_news, 1),
        or(inArray(alertEvidence.alert_id, owed), wouldBeOpen),
      ),
    )
    .groupBy(alertEvidence.alert_id);
  for (const { id, type, resource_id } of db
    .select()
    .from(changes)
    .where(inArray(changes.id, openings))
    .orderBy(changes.id)
    .all()) {
    const [resource, verb] = type.split(".") as [string, Verb];
    noteForAlerts(store, { resource, resource_id, verb, row_id: id, cause: "news", seen_before_ms: null });
  }
  dropEvidenceOfLostAlerts(store);
}
