// Works out which record, event or change was meant by the id that someone typed.

import { unescape as percentDecoded } from "node:querystring";
import { eq, sql } from "drizzle-orm";
import { changeById, deliveryById, eventById, historyResumesAfter, prunedThrough, scan } from "../db/logs.ts";
import { type ChangeRow, deliveries, type EventRow, locations } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { Refusal } from "../lib/errors.ts";
import { SHAPES } from "../mirror/resources/index.ts";
import { locationIdOf } from "../provider/ids.ts";
import type { Sources } from "./entries.ts";
import type { Question } from "./schema.ts";
import { type Topic, topicOfEvent, topicOfRecord } from "./topics.ts";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** What comes along when an id is copied out of JSON, a sentence or a chat. */
const WRAPPING = /^[\s\p{Cf}"'`“‘<(#]+|[\s\p{Cf}"'`”’>),.;]+$/gu;

export interface Found {
  topic: Topic;
  /** The event that the story starts from. */
  event?: EventRow;
  /** A change that the story must include. */
  change?: ChangeRow;
}

/** When a read last showed the record. Undefined if it was never mirrored. */
export function lastReadAt({ db }: Store, resource: string, id: string): string | undefined {
  const shape = SHAPES.find(({ name }) => name === resource);
  if (!shape) return undefined;
  return db
    .select({ at: sql<string>`${shape.table.synced_at}` })
    .from(shape.table)
    .where(eq(shape.id, id))
    .get()?.at;
}

function missing(store: Store, noun: "event" | "change", id: number): Refusal {
  const log = `${noun}s` as const;
  if (id <= prunedThrough(store, log))
    return new Refusal(410, `retention has removed ${noun} ${id}: give the record's id, to see what is left`);
  if (id <= historyResumesAfter(store))
    return new Refusal(410, `there is no ${noun} ${id}, and a restore may have lost it: give the record's id instead`);
  return new Refusal(404, `there is no ${noun} ${id}: \`listingsd ${log}\` lists them`);
}

function byEvent(store: Store, id: number): Found {
  const event = eventById(store).get({ id });
  if (!event) throw missing(store, "event", id);
  return { topic: topicOfEvent(store, event), event };
}

function byChange(store: Store, id: number): Found {
  const change = changeById(store).get({ id });
  if (!change) throw missing(store, "change", id);
  return { topic: topicOfRecord(store, change.type.split(".")[0] ?? "", change.resource_id), change };
}

async function byWebhookId(sources: Sources, webhookId: string): Promise<Found> {
  const { store } = sources;
  const where = eq(deliveries.webhook_id, webhookId);
  const range: [number, number] = [0, store.head("deliveries")];
  const [id = 0] = await scan(sources, { log: "deliveries", where, range, limit: 1, newestFirst: true });
  const delivery = deliveryById(store).get({ id });
  if (delivery?.stream === "events") return byEvent(store, delivery.row_id);
  if (delivery?.stream === "changes") return byChange(store, delivery.row_id);
  const [resource = "", record = ""] = delivery?.subject.split(" ") ?? [];
  if (lastReadAt(store, resource, record)) return { topic: topicOfRecord(store, resource, record) };
  throw new Refusal(404, `no delivery of a record that is still kept has the webhook-id ${webhookId}`);
}

/** A live location comes before a removed one that had the same store id. */
function withStoreId({ db }: Store, storeId: string): string | undefined {
  const hasStoreId = sql`${locations.store_id} = ${storeId} COLLATE NOCASE`;
  return db.select().from(locations).where(hasStoreId).orderBy(locations.deleted_at).get()?.id;
}

/** The number of the location that was named, if one was. A number need not be mirrored, as events may still name it. */
export function locationIdFor(store: Store, typed: string | undefined): string | undefined {
  if (!typed) return undefined;
  if (lastReadAt(store, "location", typed)) return typed;
  const id = withStoreId(store, typed) ?? /^\d{1,20}$/.exec(typed)?.[0];
  if (id) return id;
  const remedy = '`listingsd query "SELECT id, store_id, name FROM locations"` lists them';
  throw new Refusal(404, `"${typed}" is no location's number or store id: ${remedy}`);
}

function byRecordId(store: Store, typed: string): Topic {
  const plain = UUID.test(typed) ? typed.toLowerCase() : typed;
  const location = locationIdOf(typed);
  for (const id of [typed, plain, location, withStoreId(store, typed)]) {
    const shape = id && SHAPES.find(({ name }) => lastReadAt(store, name, id));
    if (shape) return topicOfRecord(store, shape.name, id);
  }
  // Events may name a record that was never mirrored, and then only the look of its id says what it is.
  if (location) return topicOfRecord(store, "location", location);
  if (/^\d+:\d+$/.test(typed)) return topicOfRecord(store, "listing", typed);
  const [review, account] = [topicOfRecord(store, "review", plain), topicOfRecord(store, "connected_account", plain)];
  return { ...review, name: plain, events: sql`(${review.events} OR ${account.events})` };
}

export async function find(sources: Sources, { id = "", event, change }: Question): Promise<Found> {
  const { store } = sources;
  if (event !== undefined) return byEvent(store, event);
  if (change !== undefined) return byChange(store, change);
  const typed = percentDecoded(id).replace(WRAPPING, "");
  if (typed === "") throw new Refusal(400, "the id is empty: `listingsd changes --json` gives some, as `resource_id`");
  return typed.startsWith("msg_") ? byWebhookId(sources, typed) : { topic: byRecordId(store, typed) };
}
