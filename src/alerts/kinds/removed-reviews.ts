// A review has left the provider. The mirror keeps its row, so the message can still quote it.
import { lookupBy } from "../../db/queries.ts";
import { reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY } from "../../lib/clock.ts";
import { alertsAbout, closeAlert, openAlert } from "../alert-log.ts";
import type { AlertKind, Sighting } from "../kind.ts";
import { hasText } from "./bad-reviews.ts";

const reviewById = lookupBy(reviews, "id");

function review(store: Store, seen: Sighting): void {
  const row = seen.verb === "deleted" && reviewById(store).get({ id: seen.resource_id });
  if (!row) return;
  // A review that comes and goes is told of once.
  const [last] = alertsAbout(store, "removed_reviews", row.id);
  if (last && store.now() - last.opened_ms < DAY) return;
  const opened = openAlert(store, seen, {
    kind: "removed_reviews",
    shops: row.location_id ? [row.location_id] : [],
    what: `${row.rating ? `${row.rating}-star review` : "Review"} removed${row.site ? ` from ${row.site}` : ""}`,
    facts: { rating: row.rating, hadText: hasText(row.content) },
  });
  closeAlert(store, opened, "at_once");
}

export const removedReviews: AlertKind = { sees: { review }, closesAtOnce: true };
