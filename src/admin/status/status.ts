import { statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { hourly } from "../../store/tallies.ts";
import { iso } from "../../support/clock.ts";
import { VERSION } from "../../support/version.ts";
import type { Parts } from "../parts.ts";
import { destinationStatuses } from "./destinations.ts";
import { mirrorStatus } from "./mirror.ts";
import { problemsIn } from "./problems.ts";
import { type DestinationStatus, type Facts, type Status, seconds } from "./schema.ts";

function receiverStatus({ store, inbox, rejections, certificate }: Parts): Facts["receiver"] {
  const expiresAt = certificate()?.expiresAt;
  return {
    last_event_at: store.value("SELECT received_at FROM events ORDER BY id DESC LIMIT 1"),
    last_handshake_at: store.recall("last_handshake_at") ?? null,
    ...inbox.counts,
    rejections: rejections.counts,
    events_by_hour: hourly(store, "events", 24),
    certificate_expires_at: expiresAt ? iso(expiresAt) : null,
  };
}

function queues({ store, inbox, sync }: Parts, destinations: DestinationStatus[]): Facts["queues"] {
  const oldestOf = (ages: (number | null)[]): number | null => {
    const known = ages.filter((age) => age !== null);
    return known.length > 0 ? Math.max(...known) : null;
  };
  const ageOf = (wallMs: number | null): number | null => (wallMs ? seconds(store.clock.now() - wallMs) : null);
  const pending = "events WHERE status = 'pending'";
  const firstPending = store.value<string>(`SELECT received_at FROM ${pending} ORDER BY id LIMIT 1`);
  const readAges = sync?.queue.heads().map(({ id }) => seconds(store.now() - sync.queue.byId(id).asked_ms));
  return {
    spill: { size: inbox.spilled, oldest_seconds: ageOf(inbox.oldestSpilledAt) },
    events: { size: store.count(pending), oldest_seconds: ageOf(firstPending ? Date.parse(firstPending) : null) },
    reads: { size: store.count("reads WHERE due_ms IS NOT NULL"), oldest_seconds: oldestOf(readAges ?? []) },
    deliveries: {
      size: destinations.reduce((sum, { waiting }) => sum + waiting.size, 0),
      oldest_seconds: oldestOf(destinations.map(({ waiting }) => waiting.oldest_seconds)),
    },
  };
}

/** Only ever stat these files: opening and closing one would drop SQLite's locks on it for the whole process. */
function storage({ store }: Parts): Facts["storage"] {
  const path = store.value<string>("SELECT file FROM pragma_database_list") as string;
  const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  const { bavail, bsize } = statfsSync(dirname(path));
  return {
    database_bytes: sizeOf(path),
    wal_bytes: sizeOf(`${path}-wal`),
    free_bytes: bavail * bsize,
    sqlite_version: store.value("SELECT sqlite_version()") as string,
  };
}

export function statusOf(parts: Parts): Status {
  const { config, store, sync } = parts;
  const destinations = destinationStatuses(store);
  const facts: Facts = {
    name: config.name,
    version: VERSION,
    now: store.stamp(),
    uptime_seconds: seconds(store.now() - parts.startedMs),
    receiver: receiverStatus(parts),
    queues: queues(parts, destinations),
    mirror: sync && mirrorStatus(store, sync),
    destinations,
    heartbeat: parts.heartbeat,
    storage: storage(parts),
  };
  const problems = problemsIn(facts, parts);
  return { ok: problems.length === 0, problems, ...facts };
}
