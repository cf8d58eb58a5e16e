// events, changes and deliveries: one command in three shapes.

import { type Command, Option } from "commander";
import type { z } from "zod";
import { callAdmin, ServiceDown } from "../admin/client.ts";
import type { changeSchema, deliverySchema, eventSchema } from "../admin/routes/logs.ts";
import type { AdminConfig } from "../config/main-thread.ts";
import { DELIVERY_STATUSES, EVENT_STATUSES, type Log, SOURCES } from "../db/schema.ts";
import { SECOND, sleep } from "../lib/clock.ts";
import { WORLD } from "../lib/http-client.ts";
import { objectOf } from "../lib/json.ts";
import { moment, shorten } from "../lib/text.ts";
import { editsOf } from "../messages/edits.ts";
import { shown } from "../messages/message.ts";
import { adminOf, define, onRun, parseTime, print, say, sayJson, TIME_HELP } from "./command.ts";
import { tableLines } from "./table.ts";

interface List<Row> {
  log: Log;
  description: string;
  example: string;
  options: Option[];
  head: string[];
  /** The most characters in a cell. */
  widest?: number;
  cells(row: Row): unknown[];
}

interface Page<Row> {
  data: Row[];
  next: number;
}

type Query = Record<string, string>;

const EVENTS: List<z.infer<typeof eventSchema>> = {
  log: "events",
  description: "List the webhooks received.",
  example: "events --type 'connection.*' --since 2d",
  options: [new Option("--status <status>", "only those with this status").choices(EVENT_STATUSES)],
  head: ["id", "received (UTC)", "type", "location", "status", "repeats"],
  cells: (event) => [
    event.id,
    moment(event.received_at),
    event.type,
    event.location_id,
    event.status,
    event.duplicates,
  ],
};

function gist({ record, previous }: z.infer<typeof changeSchema>): string {
  const edits = editsOf(record, previous ?? {});
  const name = record.name ?? record.content ?? record.email ?? objectOf(record.site).name ?? "";
  return edits.join("; ") || `${record.rating ? `${shown(record.rating)}★ ` : ""}${name && shown(name)}`;
}

const CHANGES: List<z.infer<typeof changeSchema>> = {
  log: "changes",
  description: "List the changes found in the mirror.",
  example: "changes --type 'review.*' --follow",
  options: [new Option("--source <source>", "only those found this way").choices(SOURCES)],
  head: ["id", "changed (UTC)", "type", "location", "source", "what"],
  cells: (change) => [
    change.id,
    moment(change.changed_at),
    change.type,
    change.location_id,
    change.source,
    gist(change),
  ],
};

const DELIVERIES: List<z.infer<typeof deliverySchema>> = {
  log: "deliveries",
  description: "List the deliveries to destinations.",
  example: "deliveries --status dead",
  options: [
    new Option("--status <status>", "only those with this status").choices(DELIVERY_STATUSES),
    new Option("--destination <name>", "only those to this destination"),
  ],
  head: ["id", "queued (UTC)", "destination", "type", "status", "attempts", "last error"],
  cells: (d) => [d.id, moment(d.created_at), d.destination, d.type, d.status, d.attempts, d.last_error],
  // A server often gives its reason last.
  widest: 400,
};

function linesOf<Row>(list: List<Row>, rows: Row[]): string[] {
  const cells = rows.map((row) => list.cells(row).map((cell) => shorten(String(cell ?? "-"), list.widest ?? 70)));
  return tableLines(cells, list.head);
}

function fetchPage<Row>(config: AdminConfig, { log }: List<Row>, query: Query): Promise<Page<Row>> {
  return callAdmin(config, `/v1/${log}?${new URLSearchParams(query)}`);
}

/** Long-polls. It says when the service is lost and found, as silence would look like nothing happening. */
async function whenUp<T>(poll: (waitSeconds: string) => Promise<T>): Promise<T> {
  for (let wasDown = false; ; wasDown = true) {
    try {
      const answer = await poll(wasDown ? "0" : "30");
      if (wasDown) console.error("listingsd: the service is back");
      return answer;
    } catch (error) {
      if (!(error instanceof ServiceDown)) throw error;
      if (!wasDown) console.error("listingsd: the service is down: waiting for it");
      await sleep(WORLD.clock, SECOND);
    }
  }
}

/** Prints rows as they come, one JSON object a line with `--json`. It carries on across a restart of the service. */
async function follow<Row>(
  config: AdminConfig,
  list: List<Row>,
  query: Query,
  first: Page<Row>,
  json = false,
): Promise<never> {
  let page = first;
  for (let skip = 0; ; skip = 1) {
    if (json) page.data.forEach(sayJson);
    else say(...linesOf(list, page.data).slice(skip));
    const after = String(page.next);
    page = await whenUp((wait) => fetchPage(config, list, { ...query, after, limit: "1000", wait }));
  }
}

function addList<Row>(program: Command, list: List<Row>): void {
  const command = define(program, list.log, list.description, list.example)
    .option("--type <glob>", "only this type, or these, as in 'review.*'")
    .option("--location <id>", "only this location, by its number or store id")
    .option("--since <time>", TIME_HELP, parseTime)
    .option("--until <time>", "the same", parseTime)
    .option("--after <id>", "the rows after this id (default: the latest)")
    .option("--limit <count>", "at most this many, up to 1000", "20")
    .option("-f, --follow", "keep printing new rows");
  for (const option of list.options) command.addOption(option);

  onRun<{ follow?: boolean; after?: string }>(command, async (options) => {
    const { config: _file, name: _instance, json, follow: keepGoing, ...filters } = options;
    const config = adminOf(options);
    const page = await fetchPage(config, list, { ...filters, latest: String(options.after === undefined) });
    if (keepGoing) await follow(config, list, filters, page, json);
    print(options, page, ...(page.data.length > 0 ? linesOf(list, page.data) : [`No ${list.log} match.`]));
  });
}

export function addLists(program: Command): void {
  addList(program, EVENTS);
  addList(program, CHANGES);
  addList(program, DELIVERIES);
}
