// What has happened lately. An open tab asks every 30 s, so no search here reads a whole log.

import { and, gte, ne, sql } from "drizzle-orm";
import { eventById, idBefore } from "../../db/logs.ts";
import { changes, type DeliveryRow } from "../../db/schema.ts";
import { fatesAtTakers } from "../../explain/alert-fates.ts";
import { type Entry, entriesIn, type Sources } from "../../explain/entries.ts";
import { owedReads } from "../../explain/explain.ts";
import { carries, deliveriesOf } from "../../explain/fates.ts";
import { type Topic, topicOfEvent } from "../../explain/topics.ts";

export const SHOWN = 10;
const MAX_SEARCHED = 50_000;

export interface Item extends Entry {
  deliveries: DeliveryRow[];
  /** The readers who are owed an alert that it opened. Outside their hours, for one, they have no delivery yet. */
  owedTo: string[];
}

/** Each list is newest first. */
export interface Activity {
  changes: Item[];
  events: (Item & { ledTo: string })[];
}

/** The changes to what an event named, up to the next event that named the same. */
async function ledTo(sources: Sources, event: Entry, topic: Topic, next: Entry | undefined): Promise<string> {
  const { store, sync } = sources;
  if (!sync) return "Kept. With no API key, nothing is read";
  const lastBefore = idBefore(store, "changes", event.at);
  const after = Math.max(lastBefore, store.head("changes") - MAX_SEARCHED);
  const isInTime = and(gte(changes.changed_at, event.at), next && sql`${changes.changed_at} < ${next.at}`);
  const where = and(isInTime, ne(changes.source, "sweep"), topic.changes);
  const [first, ...more] = await entriesIn(sources, "changes", { where, after, limit: SHOWN });
  if (first) return more.length > 0 ? `${first.title}, and more` : first.title;
  if (next) return "No change before the next such webhook";
  const [owed] = owedReads(sources, topic);
  if (owed) return owed.type === "parked" ? "A read that keeps failing" : "A read, which is waiting";
  const status = eventById(store).get({ id: event.id })?.status;
  if (status === "pending") return "Nothing yet";
  return after > lastBefore ? "Too long ago to tell here" : "No change";
}

async function latestEvents(sources: Sources): Promise<(Entry & { ledTo: string })[]> {
  const { store } = sources;
  const nextByTopic = new Map<string, Entry>();
  const told = [];
  for (const entry of await entriesIn(sources, "events", { limit: SHOWN, newestFirst: true })) {
    const event = eventById(store).get({ id: entry.id });
    if (!event) continue;
    const topic = topicOfEvent(store, event);
    told.push({ ...entry, ledTo: await ledTo(sources, entry, topic, nextByTopic.get(topic.name)) });
    nextByTopic.set(topic.name, entry);
  }
  return told;
}

export async function activityOf(sources: Sources): Promise<Activity> {
  const { store } = sources;
  const changed = await entriesIn(sources, "changes", { limit: SHOWN, newestFirst: true });
  const heard = await latestEvents(sources);

  const entries = [...changed, ...heard];
  const [earliest = store.stamp()] = entries.map(({ at }) => at).sort();
  const sent = await deliveriesOf(sources, entries, idBefore(store, "deliveries", earliest));
  const withDeliveries = <Each extends Entry>(entry: Each): Each & Item => ({
    ...entry,
    deliveries: sent.filter((delivery) => carries(delivery, entry)),
    owedTo: entry.alertIds
      .flatMap((id) => fatesAtTakers(sources, id))
      .filter(({ outcome, delivery_id }) => outcome === "waiting" && delivery_id === null)
      .map(({ destination }) => destination),
  });
  return {
    changes: changed.map(withDeliveries),
    events: heard.map(withDeliveries),
  };
}
