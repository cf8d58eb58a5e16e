// Puts the status together from what each part of the service says of itself.

import { desc, isNotNull, sql } from "drizzle-orm";
import { openByKind } from "../../alerts/open.ts";
import type { DamageNote } from "../../db/damage-note.ts";
import { diskUse } from "../../db/files.ts";
import { countOf, is, prepared } from "../../db/queries.ts";
import { events, reads } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { hourly } from "../../db/tallies.ts";
import type { Forwarder } from "../../delivery/forwarder.ts";
import type { QueueStatus } from "../../delivery/status.ts";
import { SECOND, seconds } from "../../lib/clock.ts";
import { isDamage, isLocked } from "../../lib/errors.ts";
import { VERSION } from "../../lib/version.ts";
import type { Stall, Worker } from "../../lib/worker.ts";
import type { Backups } from "../../maintenance/backups.ts";
import type { DamageCheck } from "../../maintenance/damage-check.ts";
import type { Freshness } from "../../mirror/behind.ts";
import { missingWebhooks, provenWrongSecret } from "../../mirror/problems.ts";
import type { RunningMirror } from "../../mirror/start.ts";
import { earliestReads } from "../../mirror/sync/requester.ts";
import type { ReadKind } from "../../mirror/sync/resource.ts";
import { type Problem, problem, type RaisedProblems, type Situation, verdictOf } from "../../problems/problems.ts";
import type { ReportScheduler } from "../../reports/scheduler.ts";
import { alertsAwaitingHours, BackupLookout, whoLacksReport } from "./as-it-is.ts";
import type { Facts, ReceiverReport, Status } from "./schema.ts";
import { standInStatus } from "./stand-in.ts";

const STALL_GRACE_MS = 5 * SECOND;

export interface StatusSources {
  name: string;
  timezone: string;
  situation: Situation;
  store: Store;
  problems: RaisedProblems;
  damage: DamageNote;
  workers: readonly Worker[];
  /** Asks the main thread for its part. */
  receiver(): Promise<ReceiverReport>;
  mirror: RunningMirror | null;
  freshness: Freshness;
  forwarder: Forwarder;
  reports: ReportScheduler;
  backups: Backups | null;
  damageCheck: DamageCheck;
}

/** Everything that is wrong now. */
export interface Examination {
  problems: Problem[];
  /** False if damage kept the workers' part from being worked out. */
  isWhole: boolean;
}

export class StatusReporter {
  /** Null while there is no `heartbeat.url`. */
  heartbeat: Status["heartbeat"] = null;
  /** For when damage keeps a new one from being worked out. */
  private last: Status | null = null;
  private readonly lookout: BackupLookout;

  constructor(readonly sources: StatusSources) {
    this.lookout = new BackupLookout(sources.store.clock);
  }

  /** Cheaper than `status`, for those who look all the time. */
  async examine(): Promise<Examination> {
    const report = await this.sources.receiver();
    return this.orOnDamage<Examination>(
      () => ({ problems: this.problems(report), isWhole: true }),
      (cause) => ({ problems: [cause, ...report.problems], isWhole: false }),
    );
  }

  async status(): Promise<Status> {
    const { name, situation, store, backups, damage } = this.sources;
    const lastBackup = damage.orElse(() => backups?.status().last?.file, undefined);
    const missingBackup = lastBackup ? await this.lookout.missing(lastBackup) : null;
    const report = await this.sources.receiver();
    const now = store.stamp();
    return this.orOnDamage(
      () => {
        const facts = this.measure(report, missingBackup);
        this.last = { ...verdictOf(this.problems(report), situation), ...facts };
        return this.last;
      },
      (cause) => ({ ...standInStatus({ last: this.last, report, cause, now, situation }), name }),
    );
  }

  private orOnDamage<Result>(work: () => Result, otherwise: (cause: Problem) => Result): Result {
    try {
      return work();
    } catch (error) {
      const cause = this.sources.damage.meet(error);
      if (!cause) throw error;
      return otherwise(cause);
    }
  }

  private problems(report: ReceiverReport): Problem[] {
    const { store, problems, damage, workers, mirror } = this.sources;
    const wrongSecret = report.secretDoubtedAt ? provenWrongSecret(store, report.secretDoubtedAt) : null;
    return [
      ...report.problems.map((each) => (each.code === "wrong_secret" && wrongSecret) || each),
      mirror && missingWebhooks(store, [lastEventAt(store), lastHandshakeAt(store, report)]),
      ...problems.all(),
      ...stalled([...report.stalls, ...workers.flatMap((worker) => worker.stalls())], report.backlog.size),
      // Read last, because the queries above may meet damage too.
      damage.problem(),
    ].filter((each) => each !== null);
  }

  private measure(report: ReceiverReport, missingBackup: string | null): Facts {
    const { name, timezone, store, mirror, forwarder, reports, backups, damageCheck } = this.sources;
    const configured = new Map(forwarder.destinations.map((each) => [each.name, each]));
    const destinations = forwarder
      .statuses()
      .map((each) => ({ ...each, alerts_awaiting_hours: alertsAwaitingHours(store, configured.get(each.name)) }));
    const backup = backups?.status();
    const behind = this.sources.freshness.behind();
    return {
      name,
      version: VERSION,
      now: store.stamp(),
      timezone,
      uptime_seconds: report.uptime_seconds,
      behind_since: behind?.since ?? null,
      behind_because: behind?.why ?? null,
      alerts: openByKind(store),
      receiver: {
        last_event_at: lastEventAt(store),
        ...report.receiver,
        last_handshake_at: lastHandshakeAt(store, report),
        events_by_hour: hourly(store, "events", 24),
      },
      queues: {
        spill: report.backlog,
        events: pendingEvents(store),
        reads: waitingReads(store, mirror?.sync.kinds ?? []),
        deliveries: {
          size: destinations.reduce((sum, { waiting }) => sum + waiting.size, 0),
          oldest_seconds: oldestOf(destinations.map(({ waiting }) => waiting.oldest_seconds)),
        },
      },
      mirror: mirror?.status() ?? null,
      destinations,
      reports: reports.statuses().map((each) => ({ ...each, ...whoLacksReport(store, each) })),
      heartbeat: this.heartbeat,
      backup: backup ? { ...backup, is_missing: backup.last?.file === missingBackup } : null,
      storage: {
        ...diskUse(store.path),
        sqlite_version: store.db.get<{ version: string }>(sql`SELECT sqlite_version() AS version`).version,
        checked_at: damageCheck.checkedAt(),
      },
    };
  }
}

const newestEvent = prepared((db) => db.select({ at: events.received_at }).from(events).orderBy(desc(events.id)));

function lastEventAt(store: Store): string | null {
  return newestEvent(store).get()?.at ?? null;
}

/** Formats 1 and 2 hold it in the database. */
function lastHandshakeAt(store: Store, { receiver }: ReceiverReport): string | null {
  return receiver.last_handshake_at ?? store.recall("last_handshake_at") ?? null;
}

function oldestOf(ages: (number | null)[]): number | null {
  const known = ages.filter((age) => age !== null);
  return known.length > 0 ? Math.max(...known) : null;
}

function pendingEvents(store: Store): QueueStatus {
  const isPending = is(events.status, "pending");
  const first = store.db
    .select({ at: events.received_at })
    .from(events)
    .where(isPending)
    .orderBy(events.id)
    .limit(1)
    .get();
  return {
    size: countOf(store, events, isPending),
    oldest_seconds: first ? seconds(store.clock.now() - Date.parse(first.at)) : null,
  };
}

function waitingReads(store: Store, kinds: ReadKind[]): QueueStatus {
  const earliest = earliestReads(store, kinds).map(({ read }) => read);
  return {
    size: countOf(store, reads, isNotNull(reads.due_ms)),
    oldest_seconds: oldestOf(earliest.map(({ asked_ms }) => seconds(store.now() - asked_ms))),
  };
}

function* stalled(all: Stall[], backlog: number): Generator<Problem> {
  const stalls = all.filter((stall) => stall.forMs >= STALL_GRACE_MS && !isDamage(stall));
  if (stalls.some(isLocked)) yield problem("database_locked", backlog);
  for (const { name, message } of stalls.filter((stall) => !isLocked(stall)))
    yield problem("worker_failing", name, message);
}
