import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import { and, eq, gte, inArray, isNull, lt, or, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import { changeById, deliveryById, eventById, historyResumesAfter, prunedThrough, scan } from "../../db/logs.ts";
import {
  alerts,
  changes,
  DELIVERY_STATUSES,
  type DeliveryRow,
  deliveries,
  EVENT_STATUSES,
  type EventRow,
  events,
  type Log,
  postLocations,
  SENDABLE,
  SOURCES,
  tellings,
  VERBS,
} from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { locationIdFor } from "../../explain/find.ts";
import { iso, SECOND } from "../../lib/clock.ts";
import { Refusal } from "../../lib/errors.ts";
import { stringifyWith } from "../../lib/json.ts";
import { answers, changeFields, limit, MAX_PAGE_CHARACTERS, RECORDS, time } from "./shared.ts";

const text = z.string().nullable();

export const eventSchema = z
  .object({
    id: z.int(),
    received_at: z.string(),
    type: text,
    location_id: text,
    status: z.enum(EVENT_STATUSES),
    duplicates: z.int(),
    body: z.unknown().describe("The JSON as sent, or null if it was not JSON"),
    raw: text.describe("Base64 of a body that was not JSON"),
  })
  .openapi("Event");

const changeTypes = RECORDS.flatMap(({ shape, record }) =>
  VERBS.map((verb) =>
    z.object({ type: z.literal(`${shape.name}.${verb}`), changed_at: z.string(), ...changeFields(record, verb) }),
  ),
);
export const changeSchema = z.union(changeTypes).openapi("Change");

export const deliverySchema = z
  .object({
    id: z.int(),
    created_at: z.string(),
    destination: z.string(),
    webhook_id: z.string(),
    stream: z.enum(SENDABLE),
    row_id: z.int().describe("The id of what is sent, in the table that `stream` names"),
    type: z.string(),
    location_id: text,
    status: z.enum(DELIVERY_STATUSES),
    attempts: z.int(),
    last_error: text,
    next_attempt_at: text,
    finished_at: text,
  })
  .openapi("Delivery");

/** One row of a log as JSON text, or null if it has been pruned. Stored JSON goes out exactly as it is. */
function rowAsJson(store: Store, log: Log, id: number): string | null {
  if (log === "changes") {
    const change = changeById(store).get({ id });
    return change ? stringifyWith(change, ["record", "previous"]) : null;
  }
  if (log === "events") {
    const event = eventById(store).get({ id });
    return event ? eventAsJson(event) : null;
  }
  const delivery = deliveryById(store).get({ id });
  return delivery ? deliveryAsJson(store, delivery) : null;
}

function eventAsJson({ digest, token, refilled, raw, ...event }: EventRow): string {
  return stringifyWith({ ...event, raw: raw?.toString("base64") ?? null }, ["body"]);
}

function deliveryAsJson(store: Store, { subject, queued_ms, due_ms, ...delivery }: DeliveryRow): string {
  const next_attempt_at = due_ms === null ? null : iso(store.steadyTime.toWall(Math.max(due_ms, queued_ms)));
  return JSON.stringify({ ...delivery, next_attempt_at });
}

const whole = z.coerce.number().int();
const common = z.strictObject({
  after: whole.min(0).optional().describe("A row id. Leave it out to start from the oldest row kept"),
  limit,
  latest: z.enum(["true", "false"]).optional().describe("Take the last rows that match, still in rising order"),
  type: z.string().max(200).optional().describe("A type, or a glob such as review.*"),
  location: z.string().max(200).optional().describe("A location's number or store id"),
  since: time.optional(),
  until: time.optional().describe("Exclusive"),
});
const wait = whole.min(0).max(60).default(0).describe("Seconds to wait for a row when there is none yet");

interface List {
  log: Log;
  row: z.ZodType;
  columns: { type: SQLiteColumn; location_id: SQLiteColumn };
  /** Which rows with no `location_id` belong to this location all the same. */
  isSharedWith?(store: Store, location: string): SQL | undefined;
  time: SQLiteColumn;
  /** The list's own filters, each an exact match on a column. */
  filters: Record<string, [SQLiteColumn, z.ZodType]>;
}

const LISTS: List[] = [
  {
    log: "events",
    row: eventSchema,
    columns: events,
    time: events.received_at,
    filters: { status: [events.status, z.enum(EVENT_STATUSES)] },
  },
  {
    log: "changes",
    row: changeSchema,
    columns: changes,
    isSharedWith: isChangeToSharedPost,
    time: changes.changed_at,
    filters: { source: [changes.source, z.enum(SOURCES)] },
  },
  {
    log: "deliveries",
    row: deliverySchema,
    columns: deliveries,
    isSharedWith: isDeliveryOfShared,
    time: deliveries.created_at,
    filters: {
      status: [deliveries.status, z.enum(DELIVERY_STATUSES)],
      destination: [deliveries.destination, z.string().max(254)],
    },
  },
];

type Query = z.infer<typeof common> & { wait: number } & Record<string, unknown>;

export function addLogRoutes(app: OpenAPIHono, store: Store, stopping: AbortSignal): void {
  for (const list of LISTS) {
    const filters = Object.entries(list.filters).map(([name, [, schema]]) => [name, schema.optional()]);
    const page = z.object({ data: z.array(list.row), next: z.int().describe("The id to pass as after") });
    const route = createRoute({
      method: "get",
      path: `/v1/${list.log}`,
      summary: `List ${list.log} in rising order`,
      request: { query: common.extend({ ...Object.fromEntries(filters), wait }) },
      responses: answers("Empty data means caught up", page),
    });
    app.openapi(route, async (c) => {
      const body = await pageOf(store, stopping, list, c.req.valid("query") as Query);
      return c.body(body, 200, { "content-type": "application/json" }) as never;
    });
  }
}

/** A post that spans locations has no `location_id`. Ended links count too, or its deletion would be missed. */
function isChangeToSharedPost({ db }: Store, location: string): SQL | undefined {
  const linked = db
    .select({ id: postLocations.post_id })
    .from(postLocations)
    .where(eq(postLocations.location_id, location));
  return and(isNull(changes.location_id), sql`${changes.type} GLOB 'post.*'`, inArray(changes.resource_id, linked));
}

/** A delivery about a post or an alert that spans locations. A program gets an alert as the change or event that shows it. */
function isDeliveryOfShared({ db }: Store, location: string): SQL | undefined {
  const postSubjects = db
    .select({ subject: sql`'post ' || ${postLocations.post_id}` })
    .from(postLocations)
    .where(eq(postLocations.location_id, location));
  const alertIds = db.select({ id: alerts.id }).from(alerts).where(eq(alerts.location_id, location));
  const sentForAlerts = db
    .select({ id: tellings.delivery_id })
    .from(tellings)
    .where(inArray(tellings.alert_id, alertIds));
  return or(
    and(eq(deliveries.stream, "alerts"), inArray(deliveries.row_id, alertIds)),
    and(
      isNull(deliveries.location_id),
      or(inArray(deliveries.subject, postSubjects), inArray(deliveries.id, sentForAlerts)),
    ),
  );
}

function isAt(store: Store, { columns, isSharedWith }: List, location: string): SQL | undefined {
  return or(eq(columns.location_id, location), isSharedWith?.(store, location));
}

function conditionOf(store: Store, list: List, query: Query): SQL | undefined {
  const { type, since, until } = query;
  const location = locationIdFor(store, query.location);
  return and(
    type ? sql`${list.columns.type} GLOB ${type}` : undefined,
    location ? isAt(store, list, location) : undefined,
    since ? gte(list.time, new Date(since).toISOString()) : undefined,
    until ? lt(list.time, new Date(until).toISOString()) : undefined,
    ...Object.entries(list.filters).map(([name, [column]]) => (query[name] ? eq(column, query[name]) : undefined)),
  );
}

const START_AGAIN = "load the present state again with GET /v1/<table>, and follow its changes_after";

function refuseUnlessInLog(store: Store, log: Log, after: number): void {
  // Only changes can be made up for. The mirror says nothing of lost events or deliveries.
  const remedy = log === "changes" ? START_AGAIN : "leave after out to start from the oldest that is kept";
  if (after < prunedThrough(store, log)) {
    throw new Refusal(410, `retention has removed ${log} after ${after}: ${remedy}`);
  }
  const resumesAfter = historyResumesAfter(store);
  if (after < resumesAfter) {
    throw new Refusal(
      410,
      `the database was restored or replaced, so some ${log} after ${after} may be lost: ${remedy}, or go on from after=${resumesAfter} without them`,
    );
  }
  if (after > store.head(log)) {
    throw new Refusal(410, `${after} is ahead of the log, so it is from another database: ${remedy}`);
  }
}

async function pageOf(store: Store, stopping: AbortSignal, list: List, query: Query): Promise<string> {
  const { log } = list;
  const search = {
    log,
    where: conditionOf(store, list, query),
    limit: query.limit,
    newestFirst: query.latest === "true",
  };
  const deadline = store.clock.monotonic() + query.wait * SECOND;
  let next = query.after ?? 0;

  for (;;) {
    const head = store.head(log);
    const ids = await scan({ store, stopping }, { ...search, range: [next, head] });
    // Checked after the scan, since retention may move on during it.
    if (query.after !== undefined) refuseUnlessInLog(store, log, next);

    const { rows, lastRead, isFull } = readPage(store, log, ids, query.limit);
    next = isFull && !search.newestFirst ? lastRead : head;
    if (search.newestFirst) rows.reverse();
    // Retention removed all that the scan found, and an empty page would say that there is no more.
    if (rows.length === 0 && next < head) continue;

    const waitMs = deadline - store.clock.monotonic();
    if (rows.length > 0 || waitMs <= 0 || stopping.aborted) return `{"data":[${rows.join(",")}],"next":${next}}`;
    if (store.head(log) === head) await nextCommit(store, log, waitMs, stopping);
  }
}

interface Page {
  rows: string[];
  lastRead: number;
  /** Whether matching rows may follow `lastRead`. */
  isFull: boolean;
}

function readPage(store: Store, log: Log, ids: number[], limit: number): Page {
  const rows: string[] = [];
  let size = 0;
  for (const id of ids) {
    const row = rowAsJson(store, log, id);
    if (row === null) continue;
    rows.push(row);
    size += row.length;
    if (size >= MAX_PAGE_CHARACTERS) return { rows, lastRead: id, isFull: true };
  }
  return { rows, lastRead: ids.at(-1) ?? 0, isFull: ids.length === limit };
}

function nextCommit(store: Store, log: Log, waitMs: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      cancelTimer();
      store.committed.off(log, done);
      signal.removeEventListener("abort", done);
      resolve();
    };
    const cancelTimer = store.clock.after(Math.ceil(waitMs), done);
    store.committed.on(log, done);
    signal.addEventListener("abort", done);
  });
}
