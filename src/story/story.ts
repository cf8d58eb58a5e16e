// `explain`: one record's story, put together from what the logs still hold.
import { and, eq, gte, lte } from "drizzle-orm";
import { Refusal } from "../admin/http.ts";
import type { Parts } from "../admin/parts.ts";
import { destinationRows } from "../delivery/destination-state.ts";
import { knownType } from "../provider/events.ts";
import { eventById } from "../store/logs.ts";
import { changes, type DeliveryRow, deliveries, events } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { forInstance } from "../support/text.ts";
import { type Entry, entriesIn } from "./entries.ts";
import { deliveriesOf, fateOfDelivery, fatesOf, MAX_DELIVERIES } from "./fates.ts";
import { type Found, find } from "./find.ts";
import { bystanders, losses } from "./notes.ts";
import { readSteps } from "./reads.ts";
import type { Fate, Note, Question, Step, Story } from "./schema.ts";

const MAX_ENTRIES = 50;
/** For steps that share a millisecond. */
const ORDER: Step["kind"][] = ["event", "read", "change", "resend"];

interface Told {
  /** Oldest first. */
  entries: Entry[];
  /** Which part this is, if there was too much to tell. */
  part: string | null;
}

function inOrder(entries: Entry[]): Entry[] {
  return entries.sort((a, b) => a.at.localeCompare(b.at) || b.log.localeCompare(a.log) || a.id - b.id);
}

async function latest(parts: Parts, { topic }: Found, until?: { id: number; changed_at: string }): Promise<Told> {
  const search = { limit: MAX_ENTRIES + 1, newestFirst: true };
  const entries = inOrder([
    ...(await entriesIn(parts, "events", {
      ...search,
      where: and(topic.events, until && lte(events.received_at, until.changed_at)),
    })),
    ...(await entriesIn(parts, "changes", {
      ...search,
      where: and(topic.changes, until && lte(changes.id, until.id)),
    })),
  ]);
  const part = until
    ? `those up to change ${until.id}`
    : entries.length > MAX_ENTRIES
      ? `the last ${MAX_ENTRIES}`
      : null;
  return { entries: entries.slice(-MAX_ENTRIES), part };
}

async function entriesOf(parts: Parts, found: Found): Promise<Told> {
  const { topic, event, change } = found;
  if (!event) {
    const told = await latest(parts, found);
    const lacksChange = change && !told.entries.some(({ log, id }) => log === "changes" && id === change.id);
    return lacksChange ? latest(parts, found, change) : told;
  }
  const limit = MAX_ENTRIES + 1;
  const entries = inOrder([
    ...(await entriesIn(parts, "events", { limit, where: topic.events, after: event.id - 1 })),
    ...(await entriesIn(parts, "changes", {
      limit,
      where: and(gte(changes.changed_at, event.received_at), topic.changes),
    })),
  ]);
  return {
    entries: entries.slice(0, MAX_ENTRIES),
    part: entries.length > MAX_ENTRIES ? `the first ${MAX_ENTRIES}` : null,
  };
}

function stepOf({ log, id, at, type, text, remark }: Entry, destinations: Fate[]): Step {
  const kind = log === "events" ? "event" : "change";
  return { at, kind, id, type, text: remark ? `${text} (${remark.replace(/\.$/, "")})` : text, destinations };
}

function resendStep(store: Store, delivery: DeliveryRow): Step {
  const { created_at: at, type } = delivery;
  const text = "`resend --state` queued the record as it then was.";
  return { at, kind: "resend", id: null, type, text, destinations: [fateOfDelivery(store, delivery)] };
}

function lastAskedAt(store: Store, entries: Entry[]): string | undefined {
  const last = entries.findLast(({ log, type }) => log === "events" && knownType(type));
  return last && eventById(store).get({ id: last.id })?.status === "dispatched" ? last.at : undefined;
}

function nothingKnown(name: string, lost: Note[]): Refusal {
  const remedy =
    "For a number that `listingsd changes` shows, use `listingsd explain --change N`, and for an event's, `--event N`.";
  return new Refusal(404, [`nothing is known of ${name}.`, ...lost.map(({ text }) => text), remedy].join(" "));
}

export async function explain(parts: Parts, question: Question): Promise<Story> {
  const { store, installedAs } = parts;
  const found = await find(parts, question);
  const { topic, event } = found;
  const { record } = topic;
  const { entries, part } = await entriesOf(parts, found);

  const rows = destinationRows(store);
  const isResent =
    record && and(eq(deliveries.stream, "snapshots"), eq(deliveries.subject, `${record.resource} ${record.id}`));
  const sent = await deliveriesOf(parts, entries, 0, isResent);
  const fates = await fatesOf(parts, entries, { rows, sent });
  const steps = [
    ...[...fates].map(([entry, destinations]) => stepOf(entry, destinations)),
    ...readSteps(parts, topic, lastAskedAt(store, entries)),
    ...sent.filter(({ stream }) => stream === "snapshots").map((each) => resendStep(store, each)),
  ]
    .filter(({ at }) => at >= (event?.received_at ?? ""))
    .sort((a, b) => a.at.localeCompare(b.at) || ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));

  const hasBeginning = event || entries.some(({ type }) => type === `${record?.resource}.created`);
  const notes = [...losses(store, hasBeginning ? entries[0]?.at : undefined)];
  if (steps.length === 0) throw nothingKnown(topic.name, notes);
  if (part) notes.push({ code: "shortened", text: `There are more events and changes. These are ${part}.` });
  if (sent.length === MAX_DELIVERIES)
    notes.push({
      code: "shortened",
      text: "There are too many deliveries to tell, so the earliest are shown as not sent.",
    });
  notes.push(...bystanders(rows, steps));

  for (const told of [...steps.filter(({ kind }) => kind === "read"), ...steps.flatMap((step) => step.destinations)])
    told.text = forInstance(installedAs, told.text);
  return { about: topic.name, steps, notes };
}
