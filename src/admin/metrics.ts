import type { OpenAPIHono } from "@hono/zod-openapi";
import { Counter, Gauge, Registry } from "prom-client";
import { seconds } from "../lib/clock.ts";
import type { Status } from "./status/schema.ts";
import { hasWorkersFigures } from "./status/stand-in.ts";
import type { StatusReporter } from "./status/status.ts";

type Sample = [labels: Record<string, string>, value: number | null];

function unixSeconds(at: string | null): number | null {
  return at === null ? null : Date.parse(at) / 1000;
}

function secondsBehind({ behind_since, now }: Status): number {
  return behind_since === null ? 0 : Math.max(1, seconds(Date.parse(now) - Date.parse(behind_since)));
}

/** The same facts as status, in Prometheus's format. A name that ends in _total is a counter. */
export function metricsOf(status: Status): Registry {
  const { receiver, mirror, destinations, storage } = status;
  const registry = new Registry();

  function add(suffix: string, help: string, values: number | null | Sample[] = []): void {
    const samples = (Array.isArray(values) ? values : [[{}, values] as Sample]).filter(([, value]) => value !== null);
    if (!samples[0]) return;
    const options = {
      name: `listingsd_${suffix}`,
      help,
      labelNames: Object.keys(samples[0][0]),
      registers: [registry],
    };
    const metric = suffix.endsWith("_total") ? new Counter(options) : new Gauge(options);
    for (const [labels, value] of samples) metric.inc(labels, value ?? 0);
  }
  function by<T>(label: string, items: Iterable<T> | undefined, pick: (item: T) => [string, number | null]): Sample[] {
    return [...(items ?? [])].map(pick).map(([name, value]) => [{ [label]: name }, value]);
  }
  const queues = Object.entries(status.queues);
  const { budget, sweeps, caught_by_sweeps: caught } = mirror ?? {};

  add("info", "The instance and its version.", [[{ name: status.name, version: status.version }, 1]]);
  for (const [level, notices] of [
    ["problem", status.problems],
    ["warning", status.warnings],
  ] as const) {
    add(`${level}s`, `The number of ${level}s that status lists.`, notices.length);
    const codes = new Set(notices.map(({ code }) => code));
    add(
      level,
      `1 for each kind of ${level} present.`,
      by("code", codes, (code) => [code, 1]),
    );
  }
  add("webhooks_acknowledged_total", "Webhooks stored and answered 200.", receiver.acknowledged);
  add("webhooks_lost_total", "Signed webhooks that could not be stored.", receiver.lost);
  add(
    "webhooks_rejected_total",
    "Requests refused.",
    by("reason", Object.entries(receiver.rejections), (entry) => entry),
  );
  if (!hasWorkersFigures(status)) return registry;
  add(
    "alerts_open",
    "Alerts that are open.",
    by("kind", Object.entries(status.alerts), (entry) => entry),
  );
  add(
    "mirror_behind_seconds",
    "The age of the mirror's data while it is behind, and otherwise 0.",
    secondsBehind(status),
  );
  add("last_event_timestamp_seconds", "When the last event arrived.", unixSeconds(receiver.last_event_at));
  add(
    "certificate_expiry_timestamp_seconds",
    "When the certificate expires.",
    unixSeconds(receiver.certificate_expires_at),
  );
  add(
    "queue_size",
    "Items waiting.",
    by("queue", queues, ([name, { size }]) => [name, size]),
  );
  add(
    "queue_oldest_seconds",
    "Age of the oldest item.",
    by("queue", queues, ([name, queue]) => [name, queue.oldest_seconds ?? 0]),
  );
  add(
    "budget_used",
    "Requests made in the window.",
    by("window", budget, ({ window, used }) => [window, used]),
  );
  add(
    "budget_limit",
    "Requests allowed in the window.",
    by("window", budget, ({ window, limit }) => [window, limit]),
  );
  add("reads_parked", "Reads that kept failing.", mirror?.parked.count);
  add(
    "sweep_success_timestamp_seconds",
    "When the sweep last completed.",
    by("sweep", sweeps, (s) => [s.name, unixSeconds(s.succeeded_at)]),
  );
  add(
    "sweep_caught",
    "Changes that only a sweep found, in the last day.",
    by("resource", caught, (c) => [c.resource, c.last_day]),
  );
  add(
    "destination_up",
    "1 unless the destination is in trouble.",
    by("destination", destinations, (d) => [d.name, Number(d.state === "ok")]),
  );
  add(
    "deliveries_waiting",
    "Deliveries not yet made.",
    by("destination", destinations, (d) => [d.name, d.waiting.size]),
  );
  add(
    "deliveries_dead",
    "Deliveries given up on.",
    by("destination", destinations, (d) => [d.name, d.dead]),
  );
  const { last } = status.backup ?? {};
  add("backup_success_timestamp_seconds", "When the last good backup was made.", unixSeconds(last?.at ?? null));
  add("backup_bytes", "Size of the last good backup.", last?.bytes);
  add("damage_check_timestamp_seconds", "When the service last looked for damage.", unixSeconds(storage.checked_at));
  add("database_bytes", "Size of the database file.", storage.database_bytes);
  add("wal_bytes", "Size of the write-ahead log.", storage.wal_bytes);
  add("disk_free_bytes", "Free space beside the database.", storage.free_bytes);
  add("resident_memory_bytes", "Memory in use.", process.memoryUsage.rss());
  return registry;
}

export function addMetrics(app: OpenAPIHono, reporter: StatusReporter): void {
  app.get("/metrics", async (c) => {
    const registry = metricsOf(await reporter.status());
    return c.body(await registry.metrics(), 200, { "content-type": registry.contentType });
  });
}
