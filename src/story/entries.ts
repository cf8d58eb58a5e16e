// Events and changes as a story tells them.
import { gt, type SQL } from "drizzle-orm";
import type { Parts } from "../admin/parts.ts";
import { scan } from "../admin/scan.ts";
import { changeInWords, eventInWords } from "../delivery/messages/describe.ts";
import type { Message } from "../delivery/messages/message.ts";
import { timeOf } from "../provider/fields.ts";
import { SHAPES } from "../resources/index.ts";
import { changeById, eventById, LOG_TABLES } from "../store/logs.ts";
import { prunedThrough, prunedUntil } from "../store/retention.ts";
import { type ChangeRow, changes, deliveries, type EventRow, events, type Source } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { objectOf, parseJson } from "../support/json.ts";
import { counted, shorten } from "../support/text.ts";

export const STAMPS = { events: events.received_at, changes: changes.changed_at, deliveries: deliveries.created_at };
const MAX_TEXT_LENGTH = 200;

/** One event or change, without its body, which can be 1 MiB. */
export interface Entry {
  log: "events" | "changes";
  id: number;
  at: string;
  type: string;
  title: string;
  /** The title, and the start of what a message about it would say. */
  text: string;
  /** How it came to be logged, or what else is worth knowing. It may be empty. */
  remark: string;
  isUrgent: boolean;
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

function wording({ title, lines, urgent }: Message): Pick<Entry, "title" | "text" | "isUrgent"> {
  const short = (text: string): string => shorten(text, MAX_TEXT_LENGTH);
  return { title: short(title), text: short([title, ...lines].join(" · ")), isUrgent: urgent };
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
    remark,
    ...wording(eventInWords(store, event)),
  };
}

function changeEntry(store: Store, change: ChangeRow): Entry {
  const { id, changed_at: at, type, source, record } = change;
  const entry = { log: "changes", id, at, type, ...wording(changeInWords(store, change)) } as const;
  if (source !== "backfill") return { ...entry, remark: SOURCE_REMARKS[source] };

  const shape = SHAPES.find(({ name }) => type.startsWith(`${name}.`));
  const date = timeOf(shape?.date?.(objectOf(parseJson(record))))?.slice(0, 10);
  const imported = (text: string): string => text.replace(/^New /, "Imported ");
  const remark = date ? `History from ${date}, not news.` : SOURCE_REMARKS.backfill;
  return { ...entry, title: imported(entry.title), text: imported(entry.text), remark, isUrgent: false };
}

/** When the last row that retention removed was logged, or as near as is known. Undefined if it has removed none. */
export function removedUpTo(store: Store, log: keyof typeof STAMPS): string | undefined {
  const pruned = prunedThrough(store, log);
  if (pruned === 0) return undefined;
  return prunedUntil(store, log) ?? stampAfter(store, log, pruned) ?? store.stamp();
}

export interface Search {
  where?: SQL | undefined;
  /** The id to look after. */
  after?: number;
  limit: number;
  newestFirst?: boolean;
}

export async function entriesIn(
  parts: Parts,
  log: Entry["log"],
  { after = 0, where, ...search }: Search,
): Promise<Entry[]> {
  const { store } = parts;
  const ids = await scan(parts, { log, where, range: [after, store.head(log)], ...search });
  // Retention may remove a row during the scan.
  return ids.flatMap((id) => {
    const row = log === "events" ? eventById(store).get({ id }) : changeById(store).get({ id });
    if (!row) return [];
    return "received_at" in row ? eventEntry(store, row) : changeEntry(store, row);
  });
}

/** When the first row after this id was logged. Undefined if there is none. */
export function stampAfter({ db }: Store, log: keyof typeof STAMPS, id: number): string | undefined {
  const table = LOG_TABLES[log];
  return db.select({ at: STAMPS[log] }).from(table).where(gt(table.id, id)).orderBy(table.id).limit(1).get()?.at;
}

/** The id after which rows were logged at this time or later. Time has no index but rises with ids, so this bisects. */
export function idBefore(store: Store, log: keyof typeof STAMPS, time: string): number {
  let [low, high] = [0, store.head(log)];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if ((stampAfter(store, log, middle) ?? time) >= time) high = middle;
    else low = middle + 1;
  }
  return low;
}
