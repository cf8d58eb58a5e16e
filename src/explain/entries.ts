// Events and changes as a story tells them.

import { and, eq, type SQL } from "drizzle-orm";
import { changeById, eventById, scan } from "../db/logs.ts";
import { given, prepared } from "../db/queries.ts";
import { alertEvidence, type ChangeRow, type EventRow, type Source } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import type { Forwarder } from "../delivery/forwarder.ts";
import { objectOf, parseJson } from "../lib/json.ts";
import { counted, shorten } from "../lib/text.ts";
import type { Pulse } from "../lib/threads.ts";
import { changeInWords, eventInWords } from "../messages/lookups.ts";
import type { Message } from "../messages/message.ts";
import type { Freshness } from "../mirror/behind.ts";
import { SHAPES } from "../mirror/resources/index.ts";
import type { Sync } from "../mirror/sync/sync.ts";
import { isoTimeOf } from "../provider/fields.ts";

const MAX_TEXT_LENGTH = 200;
/** Room for the longest review that a site allows, but not for a record of any size. */
const MAX_WHOLE_LENGTH = 10_000;

/** What a story is put together from. */
export interface Sources {
  store: Store;
  pulse: Pulse;
  /** Null when the mirror is off. */
  sync: Pick<Sync, "pausedUntil"> | null;
  freshness: Pick<Freshness, "behind">;
  forwarder: Pick<Forwarder, "faults" | "destinations">;
  stopping: AbortSignal;
}

/** One event or change, without its body, which can be 1 MiB. */
export interface Entry {
  log: "events" | "changes";
  id: number;
  at: string;
  type: string;
  locationId: string | null;
  /** Of a change only. */
  resourceId?: string;
  source?: Source;
  title: string;
  /** The title, and the start of what a message about it would say. */
  text: string;
  /** How it came to be logged, or what else is worth knowing. It may be empty. */
  remark: string;
  /** All that a message about it would say, and its link. */
  whole: string;
  /** The alerts that it opened, or is further news of. */
  alertIds: number[];
}

const EVENT_REMARKS: Record<EventRow["status"], string> = {
  pending: "It has not been looked at yet.",
  dispatched: "",
  ignored: "An event of this type asks for no read.",
  malformed: "It is not a webhook that can be understood, so it asks for no read.",
};
const SOURCE_REMARKS: Record<Source, string> = {
  webhook: "",
  sweep: "Found by a sweep.",
  backfill: "History, not news.",
};

function wording({ title, lines, link }: Message): Pick<Entry, "title" | "text" | "whole"> {
  const all = [title, ...lines].join(" · ");
  const whole = shorten(all, MAX_WHOLE_LENGTH) + (link ? ` · ${link}` : "");
  return { title: shorten(title, MAX_TEXT_LENGTH), text: shorten(all, MAX_TEXT_LENGTH), whole };
}

const isNewsIn = and(
  eq(alertEvidence.row_id, given("id")),
  eq(alertEvidence.stream, given("log")),
  eq(alertEvidence.is_news, 1),
);
const newsIn = prepared((db) => db.select().from(alertEvidence).where(isNewsIn));

function alertIdsOf(store: Store, log: Entry["log"], id: number): number[] {
  return newsIn(store)
    .all({ log, id })
    .map(({ alert_id }) => alert_id);
}

function eventEntry(store: Store, event: EventRow): Entry {
  const { id, received_at: at, type, status, duplicates, refilled } = event;
  const remarks = [
    EVENT_REMARKS[status],
    duplicates > 0 && `It came ${counted(duplicates, "more time")}.`,
    refilled === 1 && "It was put back from the inbox file.",
  ];
  const remark = remarks.filter(Boolean).join(" ");
  return {
    log: "events",
    id,
    at,
    type: shorten(type ?? "malformed", 80),
    locationId: event.location_id,
    remark,
    alertIds: alertIdsOf(store, "events", id),
    ...wording(eventInWords(store, event)),
  };
}

function changeEntry(store: Store, change: ChangeRow): Entry {
  const { id, changed_at: at, type, source, record, location_id: locationId, resource_id: resourceId } = change;
  const entry = {
    log: "changes",
    id,
    at,
    type,
    locationId,
    resourceId,
    source,
    alertIds: alertIdsOf(store, "changes", id),
    ...wording(changeInWords(store, change)),
  } as const;
  if (source !== "backfill") return { ...entry, remark: SOURCE_REMARKS[source] };

  const shape = SHAPES.find(({ name }) => type.startsWith(`${name}.`));
  const date = isoTimeOf(shape?.date?.(objectOf(parseJson(record))))?.slice(0, 10);
  const imported = (text: string): string => text.replace(/^New /, "Imported ");
  const remark = date ? `History from ${date}, not news.` : SOURCE_REMARKS.backfill;
  return { ...entry, title: imported(entry.title), text: imported(entry.text), whole: imported(entry.whole), remark };
}

export interface Search {
  where?: SQL | undefined;
  /** The id to look after. */
  after?: number;
  limit: number;
  newestFirst?: boolean;
}

export async function entriesIn(
  sources: Sources,
  log: Entry["log"],
  { after = 0, where, ...search }: Search,
): Promise<Entry[]> {
  const { store } = sources;
  const ids = await scan(sources, { log, where, range: [after, store.head(log)], ...search });
  // Retention may remove a row during the scan.
  return ids.flatMap((id) => {
    const row = log === "events" ? eventById(store).get({ id }) : changeById(store).get({ id });
    if (!row) return [];
    return "received_at" in row ? eventEntry(store, row) : changeEntry(store, row);
  });
}
