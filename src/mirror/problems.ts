import { and, desc, eq, gte, inArray, sql } from "drizzle-orm";
import type { Parts } from "../admin/parts.ts";
import type { Facts, ReceiverReport } from "../admin/status/schema.ts";
import { countOf } from "../db/queries.ts";
import { changes } from "../db/schema.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../lib/clock.ts";
import { diagnosis } from "../lib/no-answer.ts";
import { capitalised, counted, duration } from "../lib/text.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import type { MirrorStatus } from "./status.ts";

const OUTAGE_GRACE_MS = 5 * MINUTE;
const LONG_PAUSE_MS = 5 * MINUTE;
const LATE_SWEEP_MS = HOUR;

export function* mirrorTroubles(mirror: MirrorStatus, now: string): Generator<Problem> {
  const { state, outage, fit, sweeps, parked, held_deletions, unreadable, restless_fields } = mirror;
  const pauseMs = Date.parse(mirror.paused_until ?? now) - Date.parse(now);
  if (state === "other_account") {
    yield problem(
      "other_account",
      "The API key is for another account than the one that is mirrored, so nothing is being read.",
      "Put the right key in provider.key or LISTINGSAPI_KEY and run `listingsd reload`. To mirror the new account in place of the old, run `listingsd reconcile --allow-deletions`.",
    );
  }
  if (state === "rate_limited" && pauseMs > LONG_PAUSE_MS) {
    yield warning(
      "reads_paused",
      `The provider says that the account is over its rate limit, so nothing is read for ${duration(pauseMs)}.`,
      "If you have moved to a larger plan, set provider.plan, run `listingsd reload`, then `listingsd retry reads`.",
    );
  }
  if (restless_fields.length > 0) {
    yield warning(
      "restless_fields",
      `The provider gives ${restless_fields.join(", ")} a new value on every read, and each logs a change.`,
      `Set provider.ignore_fields = ${JSON.stringify(restless_fields)} and run \`listingsd reload\`.`,
    );
  }
  if (state === "key_refused") {
    yield problem(
      "key_refused",
      "The provider refuses the API key, so the mirror is not being updated.",
      "Set provider.key or LISTINGSAPI_KEY to a live key and run `listingsd reload`, or settle the account and run `listingsd retry reads`.",
    );
  }
  if (outage && outage.seconds * SECOND >= OUTAGE_GRACE_MS) {
    const { reason, remedy } = diagnosis(outage.reason, "check this machine's network and provider.url");
    yield problem(
      "provider_down",
      `The provider has not answered properly for ${duration(outage.seconds * SECOND)} (${reason}).`,
      `${capitalised(remedy)}. Reading resumes by itself.`,
    );
  }
  if (!fit.fits) yield problem("over_budget", "The schedules do not fit the budget.", `The ${fit.summary}.`);

  const isBlocked = state === "other_account" || state === "key_refused";
  for (const sweep of sweeps.filter(({ schedule }) => schedule !== "off")) {
    // Failing reads are reported below, once they have had their retries.
    if (sweep.error !== null && sweep.reads_failing === 0) {
      yield problem(
        "sweep_failed",
        `The last ${sweep.name} sweep did not complete (${sweep.error}).`,
        "It starts over at its next tick, or now with `listingsd reconcile`.",
        sweep.name,
      );
    } else if (sweep.backfilled && !sweep.slowed && !isBlocked && sweep.overdue_seconds * SECOND > LATE_SWEEP_MS) {
      yield problem(
        "sweep_late",
        `The ${sweep.name} sweep is running ${duration(sweep.overdue_seconds * SECOND)} behind its schedule.`,
        state === "rate_limited"
          ? "Wait for the rate limit to end, or run `listingsd retry reads` if you have raised it."
          : "See whether another program is using up the account's rate limit, or run the sweep less often.",
        sweep.name,
      );
    }
  }
  for (const { kind, key, error } of parked.examples.slice(0, 1)) {
    yield problem(
      "reads_parked",
      `${counted(parked.count, "read")} kept failing and ${parked.count === 1 ? "is" : "are"} parked, such as ${kind} ${key} (${error}).`,
      "Look at that record in the dashboard, then run `listingsd retry reads`.",
    );
  }
  for (const { resource, count } of held_deletions) {
    yield problem(
      "deletions_held",
      `${counted(count, `${resource} record`)} vanished from the provider at once, so the deletion is held.`,
      "If they are really gone, run `listingsd reconcile --allow-deletions`. If they come back, this clears.",
      resource,
    );
  }
  for (const { resource, id, reason } of unreadable.slice(0, 1)) {
    yield problem(
      "unreadable_records",
      `${counted(unreadable.length, "record")} could not be understood, such as ${resource} ${id ?? "with no id"} (${reason}).`,
      "The provider may have changed its format: upgrade listingsd, or report this.",
    );
  }
}

/** With this many changes that no webhook announced, silence is not just a quiet day. */
const UNANNOUNCED_CHANGES = 3;

/** A stranger can send bad signatures, but cannot make changes that no good webhook announces. */
export function weighDoubt(doubt: Problem, { secretDoubtedAt }: ReceiverReport, { store }: Parts): Problem {
  if (!secretDoubtedAt) return doubt;
  const latest = store.db.select({ id: changes.id }).from(changes).orderBy(desc(changes.id)).limit(1000);
  const unannounced = countOf(
    store,
    changes,
    and(
      inArray(changes.id, latest),
      eq(changes.source, "sweep"),
      gte(changes.changed_at, secretDoubtedAt),
      sql`${changes.type} NOT GLOB '*.deleted'`,
      sql`${changes.type} NOT GLOB 'review_stats.*'`,
    ),
  );
  if (unannounced < UNANNOUNCED_CHANGES) return doubt;
  return problem(
    "wrong_secret",
    `Signatures do not match, and sweeps have since found ${counted(unannounced, "change")} that no webhook announced. The signing secret is probably wrong.`,
    "Set receiver.secret to the latest from the dashboard's Webhooks page, run `listingsd reload`, and verify the endpoint.",
  );
}

export function* silence({ receiver, mirror, now }: Facts): Generator<Problem> {
  const announceable = mirror?.caught_by_sweeps.filter(({ resource }) => resource !== "review_stats") ?? [];
  const unannounced = announceable.reduce((sum, { last_day }) => sum + last_day, 0);
  const heardAt = Math.max(
    ...[receiver.last_event_at, receiver.last_handshake_at].map((at) => Date.parse(at ?? "") || 0),
  );
  if (unannounced >= UNANNOUNCED_CHANGES && Date.parse(now) - heardAt > DAY) {
    yield problem(
      "no_webhooks",
      `No webhook has arrived in the last day, though sweeps found ${counted(unannounced, "change")}.`,
      "Run `listingsd check --url <public URL>`, and see that the dashboard shows the endpoint as verified.",
    );
  }
}
