import { statfsSync } from "node:fs";
import { dirname } from "node:path";
import { desc, isNotNull, sql } from "drizzle-orm";
import type { ReceiverReport } from "../../receiver/protocol.ts";
import { standInStatus } from "../../receiver/stand-in-status.ts";
import { countOf, is } from "../../store/queries.ts";
import { events, reads } from "../../store/schema.ts";
import { hourly } from "../../store/tallies.ts";
import { seconds } from "../../support/clock.ts";
import { sizeOf } from "../../support/files.ts";
import { type Trouble, verdictOf } from "../../support/trouble.ts";
import { VERSION } from "../../support/version.ts";
import { headsOf } from "../../sync/next-reads.ts";
import type { Parts } from "../parts.ts";
import { backupStatus } from "./backups.ts";
import { destinationStatuses } from "./destinations.ts";
import { mirrorStatus } from "./mirror.ts";
import type { DestinationStatus, Facts, Status } from "./schema.ts";
import { troublesIn } from "./troubles.ts";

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
  const heads = sync?.kinds.flatMap(({ name }) => headsOf(store, name)) ?? [];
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
  troubles: Trouble[];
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
