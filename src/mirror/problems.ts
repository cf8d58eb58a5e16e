// What can be wrong with the mirror. A problem stops the heartbeat, so what heals by itself is given time to.

import { and, gte, inArray, or, type SQL, sql } from "drizzle-orm";
import { counter, given, is } from "../db/queries.ts";
import { changes } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { DAY, HOUR, iso, MINUTE, SECOND } from "../lib/clock.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import type { MirrorHealth } from "./status.ts";

const OUTAGE_GRACE_MS = 5 * MINUTE;
const LONG_PAUSE_MS = 5 * MINUTE;
const LATE_SWEEP_MS = HOUR;

/**
 * Once sweeps have found this many changes that no webhook announced, webhooks are being lost: it is not just a quiet
 * day.
 */
const UNANNOUNCED_CHANGES = 3;

export function* mirrorProblems(mirror: MirrorHealth, now: number): Generator<Problem> {
  const { state, outage, fit, sweeps, parked, held_deletions, unreadable, restless_fields } = mirror;
  const pauseMs = mirror.paused_until ? Date.parse(mirror.paused_until) - now : 0;
  const isBlocked = state === "other_account" || state === "key_refused";
  if (isBlocked) yield problem(state);
  if (state === "rate_limited" && pauseMs > LONG_PAUSE_MS) yield warning("reads_paused", pauseMs);
  if (restless_fields.length > 0) yield warning("restless_fields", restless_fields);
  if (outage && outage.seconds * SECOND >= OUTAGE_GRACE_MS)
    yield problem("provider_down", outage.seconds * SECOND, outage.reason);
  if (!fit.fits) yield problem("over_budget", fit.summary);

  for (const sweep of sweeps.filter(({ schedule }) => schedule !== "off")) {
    const lateMs = sweep.overdue_seconds * SECOND;
    // Failing reads are reported below, once they have had their retries.
    if (sweep.error !== null && sweep.reads_failing === 0) yield problem("sweep_failed", sweep.name, sweep.error);
    else if (sweep.backfilled && !sweep.slowed && !isBlocked && lateMs > LATE_SWEEP_MS)
      yield problem("sweep_late", sweep.name, lateMs, state === "rate_limited");
  }
  if (parked.examples[0]) yield problem("reads_parked", parked.count, parked.examples[0]);
  for (const { resource, count } of held_deletions) yield problem("deletions_held", resource, count);
  if (unreadable[0]) yield problem("unreadable_records", unreadable.length, unreadable[0]);
}

const changed = (type: string, field: string): SQL =>
  sql`(${changes.type} = ${type} AND ${changes.previous} -> ${field} IS NOT NULL)`;

/** The provider sends no event for a removal, for a total, or for most fields of a review, a listing or a post. */
const HAS_AN_EVENT = or(
  inArray(changes.type, [
    "location.created",
    "location.updated",
    "review.created",
    "review_response.created",
    "post.created",
    "connected_account.created",
  ]),
  changed("review.updated", "rating"),
  changed("review.updated", "content"),
  changed("listing.updated", "syncStatus"),
  changed("connected_account.updated", "status"),
  and(changed("post.updated", "status"), sql`${changes.record} ->> 'status' IN ('SUCCESS', 'ERROR')`),
);

const IS_AMONG_THE_LATEST = sql`${changes.id} > (SELECT max(id) FROM ${changes}) - 1000`;

/** How many of the latest changes `since` a time should have come with an event, and were found by a sweep instead. */
const countUnannounced = counter(
  changes,
  and(
    IS_AMONG_THE_LATEST,
    is(changes.source, "sweep"),
    gte(changes.changed_at, given("since")),
    HAS_AN_EVENT?.inlineParams(),
  ),
);

/**
 * Reports a wrong secret only if sweeps have also found changes that no webhook announced. Bad signatures alone prove
 * nothing, since anyone can send them.
 */
export function provenWrongSecret(store: Store, doubtedSince: string): Problem | null {
  const unannounced = countUnannounced(store, { since: doubtedSince });
  return unannounced >= UNANNOUNCED_CHANGES ? problem("wrong_secret", unannounced) : null;
}

/** `heardAt` are the times of the last event and the last handshake. A quiet day does not end the problem. */
export function missingWebhooks(store: Store, heardAt: (string | null)[]): Problem | null {
  const lastHeardMs = Math.max(...heardAt.map((at) => (at === null ? 0 : Date.parse(at))));
  if (lastHeardMs >= store.clock.now() - DAY) return null;
  const unannounced = countUnannounced(store, { since: iso(lastHeardMs) });
  return unannounced >= UNANNOUNCED_CHANGES ? problem("no_webhooks", unannounced) : null;
}
