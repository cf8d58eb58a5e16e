// A problem stops the heartbeat, so each is something that needs a person. What heals by itself gets time to.

import { and, desc, eq, gte, inArray, sql } from "drizzle-orm";
import { retentionDoubts } from "../../config/keeping.ts";
import { unknownLocations } from "../../delivery/shops.ts";
import type { ReceiverReport } from "../../receiver/protocol.ts";
import { countOf } from "../../store/queries.ts";
import { changes } from "../../store/schema.ts";
import { DAY, SECOND } from "../../support/clock.ts";
import { isDamage, isLocked } from "../../support/errors.ts";
import { diagnosis } from "../../support/no-answer.ts";
import { capitalised, counted, duration, fileSize } from "../../support/text.ts";
import { databaseLocked, problem, type Trouble, warning } from "../../support/trouble.ts";
import type { Parts } from "../parts.ts";
import { backupTroubles } from "./backups.ts";
import { destinationTroubles, starvedDestinations } from "./destination-troubles.ts";
import { mirrorTroubles } from "./mirror-troubles.ts";
import type { Facts } from "./schema.ts";

const LOW_DISK_BYTES = 100e6;
const LARGE_WAL_BYTES = 250e6;
const STALL_GRACE_MS = 5 * SECOND;
/** With this many changes that no webhook announced, silence is not just a quiet day. */
const UNANNOUNCED_CHANGES = 3;

export function troublesIn(facts: Facts, report: ReceiverReport, parts: Parts): Trouble[] {
  const troubles = [
    ...report.troubles.map((trouble) =>
      trouble.code === "wrong_secret" ? weighDoubt(trouble, report, parts) : trouble,
    ),
    ...silence(facts),
    ...retentionDoubts(parts.config.retention).map((doubt) =>
      problem(
        "retention_unclear",
        `${doubt}.`,
        "Nothing is pruned from that log until you respell it and run `listingsd reload`.",
        doubt,
      ),
    ),
    ...storageTroubles(facts),
    ...backupTroubles(facts, parts),
    ...stalledWorkers(report, parts),
    ...(facts.mirror ? mirrorTroubles(facts.mirror, facts.now) : []),
    ...(parts.sync?.oddities.warnings() ?? []),
    ...parts.forwarder.warnings(),
    ...destinationTroubles(facts.destinations, parts.forwarder.held()),
    ...(parts.sync ? [] : starvedDestinations(parts.config.destination)),
    ...heartbeatTroubles(facts),
    ...parts.reporter.troubles(),
    ...unknownLocations(parts.store, parts.config.destination).map((fault) =>
      warning(
        "unknown_location",
        `${fault}.`,
        "Use an `id` or `store_id` from the `locations` table, and run `listingsd reload`.",
      ),
    ),
  ];
  // Read last, because the queries above may meet damage too.
  const damage = parts.damage.trouble();
  return damage ? [damage, ...troubles] : troubles;
}

/** A stranger can send bad signatures, but cannot make changes that no good webhook announces. */
function weighDoubt(doubt: Trouble, { secretDoubtedAt }: ReceiverReport, { store }: Parts): Trouble {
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

function* silence({ receiver, mirror, now }: Facts): Generator<Trouble> {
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

/** Only a warning, since a problem would stop the heartbeat from being tried again. */
function* heartbeatTroubles({ heartbeat, uptime_seconds, now }: Facts): Generator<Trouble> {
  if (!heartbeat?.error) return;
  const { accepted_at, error } = heartbeat;
  const waitMs = accepted_at ? Date.parse(now) - Date.parse(accepted_at) : uptime_seconds * SECOND;
  const { reason, remedy } = diagnosis(error, "check heartbeat.url and this machine's network");
  yield warning(
    "heartbeat_failing",
    `The heartbeat has not been accepted for ${duration(waitMs)} (${reason}).`,
    `${capitalised(remedy)}. It is tried again each minute.`,
  );
}

function* storageTroubles({ storage }: Facts): Generator<Trouble> {
  if (storage.free_bytes < LOW_DISK_BYTES) {
    yield problem(
      "disk_low",
      `The disk has only ${fileSize(storage.free_bytes)} free.`,
      "Free some space, or shorten the retention settings.",
    );
  }
  if (storage.wal_bytes > LARGE_WAL_BYTES) {
    yield problem(
      "wal_large",
      `The write-ahead log has grown to ${fileSize(storage.wal_bytes)}.`,
      "Close the program that is holding a read transaction open on the database. The log then shrinks.",
    );
  }
}

function* stalledWorkers(report: ReceiverReport, { workers }: Parts): Generator<Trouble> {
  const all = [...report.stalls, ...workers.flatMap((worker) => worker.stalls())];
  const stalls = all.filter((stall) => stall.forMs >= STALL_GRACE_MS && !isDamage(stall));
  if (stalls.some(isLocked)) yield databaseLocked(counted(report.backlog.size, "event"));
  for (const { name, message } of stalls.filter((stall) => !isLocked(stall))) {
    yield problem(
      "worker_failing",
      `The ${name} worker keeps failing (${message}).`,
      "See the log for the cause. It resumes by itself once that is gone.",
      name,
    );
  }
}
