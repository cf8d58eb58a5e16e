// Makes the service's working state agree with what was saved. It uses only columns that every format has.
import { and, eq, inArray, isNull, min } from "drizzle-orm";
import { clearBaselines } from "../../sync/baselines.ts";
import { forgetSweeps } from "../../sync/sweep-log.ts";
import { deliveries, reads, state } from "../schema.ts";
import type { Store } from "../store.ts";

export function mend(store: Store, hasLostEvents: boolean): void {
  store.write(() => {
    readEverythingAsHistory(store);
    releaseBlockedDeliveries(store);
    // A database with no marker is offered the whole inbox file, and takes the events that it lacks.
    if (hasLostEvents) store.db.delete(state).where(eq(state.key, "inbox_marker")).run();
  });
}

function readEverythingAsHistory(store: Store): void {
  clearBaselines(store);
  forgetSweeps(store);
  // A walk that went on from its middle would count as complete, and the next would take the lost records for news.
  store.db.delete(reads).where(eq(reads.by_event, 0)).run();
  store.db.update(reads).set({ position: null }).run();
}

/** A delivery waits for the one before it on its subject, which may have been lost. */
function releaseBlockedDeliveries({ db }: Store): void {
  const firstOnEachSubject = db
    .select({ id: min(deliveries.id) })
    .from(deliveries)
    .where(eq(deliveries.status, "pending"))
    .groupBy(deliveries.destination, deliveries.subject);
  db.update(deliveries)
    .set({ due_ms: 0 })
    .where(and(isNull(deliveries.due_ms), inArray(deliveries.id, firstOnEachSubject)))
    .run();
}
