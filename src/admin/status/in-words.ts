// Status in words, for both the page and the terminal.

import type { QueueStatus } from "../../delivery/status.ts";
import { someNames } from "../../explain/schema.ts";
import { SECOND } from "../../lib/clock.ts";
import { localTime } from "../../lib/local-time.ts";
import { diagnosis } from "../../lib/no-answer.ts";
import { counted, duration, fileSize, numeral, relative } from "../../lib/text.ts";
import type { MirrorStatus, SweepStatus } from "../../mirror/status.ts";
import { KEY_MISSING } from "../../mirror/sync/sync.ts";
import type { Status } from "./schema.ts";

export interface TextTable {
  head: string[];
  rows: string[][];
}

/** "no problems", or "1 problem, 2 warnings". */
export function verdictInWords({ ok, problems, warnings, behind_since }: Status): string {
  const verdict =
    (ok ? "no problems" : counted(problems.length, "problem")) + (behind_since ? ", the mirror is behind" : "");
  return warnings.length > 0 ? `${verdict}, ${counted(warnings.length, "warning")}` : verdict;
}

function queueInWords({ size, oldest_seconds }: QueueStatus): string {
  return size === 0 ? "0" : `${numeral(size)}${oldest_seconds ? `, oldest ${duration(oldest_seconds * SECOND)}` : ""}`;
}

const QUEUES: Record<keyof Status["queues"], string> = {
  spill: "webhooks to file",
  events: "webhooks to look at",
  reads: "reads to make",
  deliveries: "messages to send",
};

function waitingInWords({ queues, destinations }: Status): string {
  const names = Object.keys(QUEUES) as (keyof typeof QUEUES)[];
  const busy = names.filter((name) => queues[name].size > 0);
  const parts = busy.map((name) => `${QUEUES[name]}: ${queueInWords(queues[name])}`);
  const held = destinations.reduce((sum, { alerts_awaiting_hours }) => sum + (alerts_awaiting_hours ?? 0), 0);
  if (held > 0) parts.push(`alerts to send when their readers' hours begin: ${numeral(held)}`);
  return parts.join(" · ") || "nothing";
}

export function progressInWords(sweep: SweepStatus): string {
  if (sweep.state !== "running") return sweep.state;
  const { pages_done, pages_expected, reads_waiting, seconds_left } = sweep;
  const done =
    reads_waiting > 0
      ? `${counted(reads_waiting, "read")} to go`
      : `page ${numeral(pages_done)}${pages_expected ? ` of ${numeral(pages_expected)}` : ""}`;
  return `${sweep.backfilled ? "running" : "backfilling"}: ${done}${seconds_left ? `, about ${duration(seconds_left * SECOND)}` : ""}`;
}

function caughtInWords({ caught_by_sweeps: caught }: MirrorStatus): string {
  const some = caught.filter(({ last_week }) => last_week > 0);
  const each = some.map(
    ({ resource, last_day, last_week }) =>
      `${counted(last_week, `${resource.replaceAll("_", " ")} change`)} this week (${numeral(last_day)} in the last day)`,
  );
  return some.length > 0 ? each.join(", ") : "nothing in the last week";
}

function stateInWords({ state, paused_until }: MirrorStatus, now: string): string {
  return `${state.replaceAll("_", " ")}${paused_until ? `, next request ${relative(paused_until, now)}` : ""}`;
}

function backupInWords({ last, is_missing, next_at }: NonNullable<Status["backup"]>, now: string): string {
  const next = next_at === null ? "schedule off" : `next ${nextInWords(next_at, now)}`;
  if (last && is_missing) return `the last one is gone: ${last.file}, made ${relative(last.at, now)} · ${next}`;
  return `${last ? `${relative(last.at, now)} · ${last.file} · ${fileSize(last.bytes)}` : "none yet"} · ${next}`;
}

function alertsInWords(alerts: Status["alerts"]): string {
  const open = Object.entries(alerts).filter(([, count]) => count > 0);
  return open.map(([kind, count]) => `${kind.replaceAll("_", " ")}: ${numeral(count)}`).join(" · ") || "none";
}

export function overview(status: Status): [string, string][] {
  const { alerts, receiver, mirror, heartbeat, backup, storage, now } = status;
  const rejections = Object.entries(receiver.rejections).filter(([, count]) => count > 0);
  const { database_bytes, wal_bytes, free_bytes } = storage;
  const rows: [string, string | null][] = [
    ["Behind", status.behind_since && `since ${relative(status.behind_since, now)}: ${status.behind_because}`],
    ["Open alerts", alertsInWords(alerts)],
    ["Last event", relative(receiver.last_event_at, now)],
    ["Address verified", relative(receiver.last_handshake_at, now)],
    [
      "Refused",
      rejections.map(([reason, count]) => `${numeral(count)} ${reason.replaceAll("_", " ")}`).join(", ") || "none",
    ],
    ["Certificate", receiver.certificate_expires_at && `expires ${relative(receiver.certificate_expires_at, now)}`],
    ["Waiting", waitingInWords(status)],
    ["Mirror", mirror ? stateInWords(mirror, now) : KEY_MISSING],
    ["Caught by sweeps", mirror && caughtInWords(mirror)],
    [
      "Heartbeat",
      heartbeat &&
        `last accepted ${relative(heartbeat.accepted_at, now)}${heartbeat.error ? `, now ${diagnosis(heartbeat.error).reason}` : ""}`,
    ],
    ["Backup", backup ? backupInWords(backup, now) : "off: backup.folder is not set"],
    ["Checked for damage", relative(storage.checked_at, now)],
    ["Storage", `${fileSize(database_bytes + wal_bytes)} used · ${fileSize(free_bytes)} free`],
  ];
  return rows.filter((row): row is [string, string] => row[1] !== null);
}

function nextInWords(nextAt: string | null, now: string): string {
  if (nextAt === null) return "off";
  return nextAt <= now ? "now" : relative(nextAt, now);
}

export function sweepTable({ mirror, now }: Status): TextTable {
  const rows = (mirror?.sweeps ?? []).map((sweep) => [
    sweep.name,
    progressInWords(sweep),
    relative(sweep.succeeded_at, now),
    nextInWords(sweep.next_at, now),
  ]);
  return { head: ["Sweep", "State", "Last success", "Next"], rows };
}

function standingOf({ state, last_error, alerts_awaiting_hours }: Status["destinations"][number]): string {
  if (state === "held") return "held, for a fault in its settings";
  if (state === "ok") return alerts_awaiting_hours === null ? state : "outside its hours";
  return last_error ? `${state}: ${diagnosis(last_error).reason}` : state;
}

function backlogOf({ waiting, alerts_awaiting_hours: held }: Status["destinations"][number]): string {
  if (!held) return queueInWords(waiting);
  return `${counted(held, "alert")}${waiting.size > 0 ? `, and in the queue ${queueInWords(waiting)}` : ""}`;
}

export function destinationTable({ destinations, now }: Status): TextTable {
  const rows = destinations.map((each) => [
    each.name,
    standingOf(each),
    backlogOf(each),
    numeral(each.dead),
    relative(each.delivered_at, now),
  ]);
  return { head: ["Destination", "State", "Waiting", "Given up", "Last delivery"], rows };
}

function lastRunInWords(
  { error, ran_at, rows, waiting_for, failed_for }: Status["reports"][number],
  now: string,
): string {
  const run = error ? "failing" : rows === null ? "never" : `${relative(ran_at, now)}, ${counted(rows, "row")}`;
  return [
    run,
    ...(failed_for.length > 0 ? [`given up for ${someNames(failed_for)}`] : []),
    ...(waiting_for.length > 0 ? [`not yet delivered to ${someNames(waiting_for)}`] : []),
  ].join(" · ");
}

export function reportTable({ reports, now, timezone }: Status): TextTable {
  const rows = reports.map((report) => {
    const { name, next_at } = report;
    const date = next_at && next_at > now ? `${localTime(next_at, timezone)}, ` : "";
    return [name, lastRunInWords(report, now), date + nextInWords(next_at, now)];
  });
  return { head: ["Report", "Last run", "Next"], rows };
}
