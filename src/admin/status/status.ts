import { statfsSync } from "node:fs";
import { dirname } from "node:path";
import { desc, isNotNull, sql } from "drizzle-orm";
import { countOf, is } from "../../db/queries.ts";
import { events, reads } from "../../db/schema.ts";
import { hourly } from "../../db/tallies.ts";
import { unknownLocations } from "../../delivery/filter.ts";
import {
  type DestinationStatus,
  destinationStatuses,
  destinationTroubles,
  starvedDestinations,
} from "../../delivery/status.ts";
import { SECOND, seconds } from "../../lib/clock.ts";
import { isDamage, isLocked } from "../../lib/errors.ts";
import { sizeOf } from "../../lib/files.ts";
import { diagnosis } from "../../lib/no-answer.ts";
import { capitalised, counted, duration, fileSize } from "../../lib/text.ts";
import { VERSION } from "../../lib/version.ts";
import { backupStatus, backupTroubles } from "../../maintenance/backups.ts";
import { retentionDoubts } from "../../maintenance/retention.ts";
import { mirrorTroubles, silence, weighDoubt } from "../../mirror/problems.ts";
import { mirrorStatus } from "../../mirror/status.ts";
import { earliestReads } from "../../mirror/sync/requester.ts";
import { databaseLocked, type Problem, problem, verdictOf, warning } from "../../problems/problems.ts";
import type { Parts } from "../parts.ts";
import type { Facts, ReceiverReport, Status } from "./schema.ts";
import { standInStatus } from "./stand-in.ts";

function receiverStatus({ store }: Parts, { receiver }: ReceiverReport): Facts["receiver"] {
  const last = store.db.select({ at: events.received_at }).from(events).orderBy(desc(events.id)).limit(1).get();
  return {
    last_event_at: last?.at ?? null,
    ...receiver,
    // Earlier versions kept this in the database.
    last_handshake_at: receiver.last_handshake_at ?? store.recall("last_handshake_at") ?? null,
    events_by_hour: hourly(store, "events", 24),
  };
}

function queues({ store, sync }: Parts, report: ReceiverReport, destinations: DestinationStatus[]): Facts["queues"] {
  const oldestOf = (ages: (number | null)[]): number | null => {
    const known = ages.filter((age) => age !== null);
    return known.length > 0 ? Math.max(...known) : null;
  };
  const ageOf = (wallMs: number | null): number | null => (wallMs ? seconds(store.clock.now() - wallMs) : null);
  const isPending = is(events.status, "pending");
  const firstPending = store.db
    .select({ at: events.received_at })
    .from(events)
    .where(isPending)
    .orderBy(events.id)
    .limit(1)
    .get()?.at;
  const heads = sync?.kinds.flatMap(({ name }) => earliestReads(store, name)) ?? [];
  const readAges = heads.map(({ asked_ms }) => seconds(store.now() - asked_ms));
  return {
    spill: report.backlog,
    events: {
      size: countOf(store, events, isPending),
      oldest_seconds: ageOf(firstPending ? Date.parse(firstPending) : null),
    },
    reads: { size: countOf(store, reads, isNotNull(reads.due_ms)), oldest_seconds: oldestOf(readAges) },
    deliveries: {
      size: destinations.reduce((sum, { waiting }) => sum + waiting.size, 0),
      oldest_seconds: oldestOf(destinations.map(({ waiting }) => waiting.oldest_seconds)),
    },
  };
}

function storage({ store, inspection }: Parts): Facts["storage"] {
  const { path } = store;
  const { bavail, bsize } = statfsSync(dirname(path));
  return {
    database_bytes: sizeOf(path),
    wal_bytes: sizeOf(`${path}-wal`),
    free_bytes: bavail * bsize,
    sqlite_version: store.db.get<{ version: string }>(sql`SELECT sqlite_version() AS version`).version,
    checked_at: inspection.checkedAt(),
  };
}

export interface Examination {
  status: Status;
  troubles: Problem[];
  /** False if damage kept the workers' part from being worked out. */
  isWhole: boolean;
}

function measure(parts: Parts, report: ReceiverReport): Examination {
  const { config, store, sync } = parts;
  const destinations = destinationStatuses(parts);
  const facts: Facts = {
    name: config.name,
    version: VERSION,
    now: store.stamp(),
    uptime_seconds: report.uptime_seconds,
    receiver: receiverStatus(parts, report),
    queues: queues(parts, report, destinations),
    mirror: sync && mirrorStatus(store, sync, parts.fit()),
    destinations,
    heartbeat: parts.heartbeat,
    backup: backupStatus(parts),
    storage: storage(parts),
  };
  const troubles = troublesIn(facts, report, parts);
  return { status: { ...verdictOf(troubles, parts.installedAs), ...facts }, troubles, isWhole: true };
}

export async function examine(parts: Parts): Promise<Examination> {
  const report = await parts.host.report();
  try {
    const examination = measure(parts, report);
    parts.lastStatus = examination.status;
    return examination;
  } catch (error) {
    const cause = parts.damage.meet(error);
    if (!cause) throw error;
    const { lastStatus: last, installedAs, store, config } = parts;
    const status = { ...standInStatus({ last, report, cause, now: store.stamp(), installedAs }), name: config.name };
    return { status, troubles: [cause, ...report.troubles], isWhole: false };
  }
}

export async function statusOf(parts: Parts): Promise<Status> {
  return (await examine(parts)).status;
}

// A problem stops the heartbeat, so each is something that needs a person. What heals by itself gets time to.

const LOW_DISK_BYTES = 100e6;
const LARGE_WAL_BYTES = 250e6;
const STALL_GRACE_MS = 5 * SECOND;

function troublesIn(facts: Facts, report: ReceiverReport, parts: Parts): Problem[] {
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
    ...destinationTroubles(facts.destinations, parts.forwarder.faults()),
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

/** Only a warning, since a problem would stop the heartbeat from being tried again. */
function* heartbeatTroubles({ heartbeat, uptime_seconds, now }: Facts): Generator<Problem> {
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

function* storageTroubles({ storage }: Facts): Generator<Problem> {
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

function* stalledWorkers(report: ReceiverReport, { workers }: Parts): Generator<Problem> {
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
