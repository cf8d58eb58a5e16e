// Turns each stored event into the reads that it calls for.

import { markDispatched } from "../../db/event-log.ts";
import { atMost, is, prepared } from "../../db/queries.ts";
import { events } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { IDLE } from "../../lib/worker.ts";
import { type EventType, familyOf, knownType, subjectOf } from "../../provider/events.ts";
import { PRIORITY } from "./budget.ts";
import type { Sync } from "./sync.ts";

/** How long to let events gather, so that many share one commit. */
export const DISPATCH_GATHER_MS = 200;
/** A body can be 1 MiB, so few are in memory at once. Several such pages share a commit. */
const PAGE = 50;
const PAGES_IN_A_COMMIT = 40;

const pending = prepared((db) =>
  db
    .select({ id: events.id, type: events.type, body: events.body, refilled: events.refilled })
    .from(events)
    .where(is(events.status, "pending"))
    .orderBy(events.id)
    .limit(atMost(PAGE)),
);

/** A worker's step: turns pending events into reads. With the mirror off, it only marks them. */
export function dispatchEvents(store: Store, sync: Sync | null): number {
  if (!pending(store).get()) return IDLE;
  return store.write(() => {
    for (let pages = 0; pages < PAGES_IN_A_COMMIT; pages++) {
      const page = pending(store).all();
      for (const event of page) {
        const type = knownType(event.type);
        if (type && sync) askFor(store, sync, type, event);
      }
      markDispatched(store, page.at(-1)?.id ?? 0);
      if (page.length < PAGE) return IDLE;
    }
    return 0;
  });
}

function askFor(store: Store, sync: Sync, type: EventType, event: { body: string | null; refilled: number }): void {
  const subject = subjectOf(objectOf(parseJson(event.body ?? "")));
  const { locationId, url } = subject;
  const common = { priority: PRIORITY.webhook, locationId, url, byRefill: event.refilled === 1 };
  for (const { events: touchedBy, sweeps } of sync.resources) {
    const wanted = [touchedBy.any, touchedBy[familyOf(type)]].flatMap((reads) => reads?.(subject, type, store) ?? []);
    for (const { key, needsSecondLook, ...read } of wanted) {
      const againInMs = needsSecondLook ? sync.secondLookMs : undefined;
      if (key !== null) sync.queue.ask({ ...read, key, againInMs, ...common });
      else if (sweeps[0]) sync.planner.bringForward(sweeps[0].name);
    }
  }
}
