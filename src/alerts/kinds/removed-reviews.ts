import type { Store } from "../../db/store.ts";
import { copiesOf, reviewById, wordsOf } from "../../mirror/resources/reviews/records.ts";
import { siteOf } from "../../provider/connections.ts";
import { alertsAbout, ifCurrent, raise } from "../alert-log.ts";
import { type AlertKind, recordIn, type Seen } from "../kind.ts";

const kind = "removed_reviews";

function review(store: Store, seen: Seen): void {
  const row = seen.verb === "deleted" && reviewById(store).get({ id: seen.resource_id });
  if (!row || copiesOf(store, row).some(({ deleted_at }) => deleted_at === null)) return;
  raise(store, seen, ifCurrent(store, alertsAbout(store, kind, row.id)[0]), {
    kind,
    location_id: row.location_id,
    what: `${row.rating ? `${row.rating}-star review` : "Review"} removed${row.site ? ` from ${siteOf(row.site)}` : ""}`,
    facts: { rating: row.rating, hadText: wordsOf(recordIn(row)) !== "" },
    ending: "at_once",
  });
}

export const removedReviews: AlertKind = { sees: { review }, closesAtOnce: true };
