// What has happened lately. An open tab asks every 30 s, so no search here reads a whole log.

import { and, gte, ne, sql } from "drizzle-orm";
import { ALERT_NAMES, eventShowsAnyOf } from "../../alerts/kinds/index.ts";
import { eventById, idBefore, STAMPS } from "../../db/logs.ts";
import { alertEvidence, changes, type DeliveryRow } from "../../db/schema.ts";
import { type Entry, entriesIn, type Sources } from "../../explain/entries.ts";
import { owedReads } from "../../explain/explain.ts";
import { carries, deliveriesOf } from "../../explain/fates.ts";
import { type Topic, topicOfEvent } from "../../explain/topics.ts";
import { DAY, iso } from "../../lib/clock.ts";

const SHOWN = 10;
const URGENT_FOR_MS = 7 * DAY;
const MAX_SEARCHED = 50_000;

export interface Item extends Entry {
  deliveries: DeliveryRow[];
}

/** Each list is newest first. */
export interface Activity {
  urgent: Item[];
  changes: Item[];
  events: (Item & { ledTo: string })[];
}

const MAY_BE_URGENT = sql`${changes.id} IN (SELECT ${alertEvidence.row_id} FROM ${alertEvidence} WHERE ${alertEvidence.stream} = 'changes')`;

async function urgentEntries(sources: Sources): Promise<Entry[]> {
  const { store, sync } = sources;
  const since = iso(store.clock.now() - URGENT_FOR_MS);
  // With the mirror on, a change tells of each urgent event, but for some broken connections.
  const isUrgentEvent = eventShowsAnyOf(sync ? ["broken_connections"] : ALERT_NAMES);
  const found: Entry[] = [];
  for (const [log, condition] of [
    ["changes", MAY_BE_URGENT],
    ["events", isUrgentEvent],
  ] as const) {
    const after = Math.max(idBefore(store, log, since), store.head(log) - MAX_SEARCHED);
    const where = and(gte(STAMPS[log], since), condition);
    found.push(...(await entriesIn(sources, log, { where, after, limit: 3 * SHOWN, newestFirst: true })));
  }
  return found
    .filter(({ isUrgent }) => isUrgent)
    .sort((a, b) => b.at.localeCompare(a.at))
    .slice(0, SHOWN);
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
  const urgent = await urgentEntries(sources);
  const changed = await entriesIn(sources, "changes", { limit: SHOWN, newestFirst: true });
  const heard = await latestEvents(sources);

  const entries = [...urgent, ...changed, ...heard];
  const [earliest = store.stamp()] = entries.map(({ at }) => at).sort();
  const sent = await deliveriesOf(sources, entries, idBefore(store, "deliveries", earliest));
  const withDeliveries = <Each extends Entry>(entry: Each): Each & Item => ({
    ...entry,
    deliveries: sent.filter((delivery) => carries(delivery, entry)),
  });
  return {
    urgent: urgent.map(withDeliveries),
    changes: changed.map(withDeliveries),
    events: heard.map(withDeliveries),
  };
}
