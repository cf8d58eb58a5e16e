// `explain`: one record's story, put together from what the logs still hold.

import { and, eq, gte, lte } from "drizzle-orm";
import { eventById, historyResumesAfter, removedUpTo, stampAfter } from "../db/logs.ts";
import {
  changes,
  type DeliveryRow,
  type DestinationRow,
  deliveries,
  events,
  type ReadRow,
  reads,
} from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { DAY, HOUR } from "../lib/clock.ts";
import { Refusal } from "../lib/errors.ts";
import { counted, moment } from "../lib/text.ts";
import { KEY_MISSING } from "../mirror/sync/sync.ts";
import { commandsFor } from "../problems/problems.ts";
import { knownType } from "../provider/events.ts";
import { alertSteps } from "./alert-steps.ts";
import { type Entry, entriesIn, type Sources } from "./entries.ts";
import { fatesOf, MAX_DELIVERIES } from "./fates.ts";
import { type Found, find, lastReadAt } from "./find.ts";
import type { Fate, Note, Question, Story, StoryStep } from "./schema.ts";
import type { Topic } from "./topics.ts";
import { fateOfDelivery, fromNow, published } from "./verdicts.ts";

const MAX_ENTRIES = 50;
/** The order of steps that happened in the same millisecond. */
const STEP_ORDER: StoryStep["kind"][] = ["event", "read", "change", "alert", "resend"];

interface Excerpt {
  /** Oldest first. */
  entries: Entry[];
  /** Which part this is, if there was too much to tell. */
  part: string | null;
}

function inOrder(entries: Entry[]): Entry[] {
  return entries.sort((a, b) => a.at.localeCompare(b.at) || b.log.localeCompare(a.log) || a.id - b.id);
}

async function latest(
  sources: Sources,
  { topic }: Found,
  until?: { id: number; changed_at: string },
): Promise<Excerpt> {
  const search = { limit: MAX_ENTRIES + 1, newestFirst: true };
  const entries = inOrder([
    ...(await entriesIn(sources, "events", {
      ...search,
      where: and(topic.events, until && lte(events.received_at, until.changed_at)),
    })),
    ...(await entriesIn(sources, "changes", {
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

async function excerptOf(sources: Sources, found: Found): Promise<Excerpt> {
  const { topic, event, change } = found;
  if (!event) {
    const excerpt = await latest(sources, found);
    const lacksChange = change && !excerpt.entries.some(({ log, id }) => log === "changes" && id === change.id);
    return lacksChange ? latest(sources, found, change) : excerpt;
  }
  const limit = MAX_ENTRIES + 1;
  const entries = inOrder([
    ...(await entriesIn(sources, "events", { limit, where: topic.events, after: event.id - 1 })),
    ...(await entriesIn(sources, "changes", {
      limit,
      where: and(gte(changes.changed_at, event.received_at), topic.changes),
    })),
  ]);
  return {
    entries: entries.slice(0, MAX_ENTRIES),
    part: entries.length > MAX_ENTRIES ? `the first ${MAX_ENTRIES}` : null,
  };
}

function stepOf({ log, id, at, type, remark, ...entry }: Entry, destinations: Fate[]): StoryStep {
  const text = type.startsWith("review.") ? entry.whole : entry.text;
  const kind = log === "events" ? "event" : "change";
  return { at, kind, id, type, text: remark ? `${text} (${remark.replace(/\.$/, "")})` : text, destinations };
}

function resendStep(sources: Sources, delivery: DeliveryRow): StoryStep {
  const { created_at: at, type } = delivery;
  const text = "`resend --state` queued the record as it then was.";
  return { at, kind: "resend", id: null, type, text, destinations: [published(fateOfDelivery(sources, delivery))] };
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

export async function explain(sources: Sources, question: Question, installedAs?: string): Promise<Story> {
  const { store } = sources;
  const found = await find(sources, question);
  const { topic, event } = found;
  const { record } = topic;
  const { entries, part } = await excerptOf(sources, found);

  const isResent =
    record && and(eq(deliveries.stream, "snapshots"), eq(deliveries.subject, `${record.resource} ${record.id}`));
  const { fates, destinations, sent } = await fatesOf(sources, entries, isResent);
  const steps = [
    ...[...fates].map(([entry, ofEntry]) => stepOf(entry, ofEntry.map(published))),
    ...(await alertSteps(sources, topic, entries, destinations)),
    ...readSteps(sources, topic, lastAskedAt(store, entries)),
    ...sent.filter(({ stream }) => stream === "snapshots").map((each) => resendStep(sources, each)),
  ]
    .filter(({ at }) => at >= (event?.received_at ?? ""))
    .sort((a, b) => a.at.localeCompare(b.at) || STEP_ORDER.indexOf(a.kind) - STEP_ORDER.indexOf(b.kind));

  const hasBeginning = event || entries.some(({ type }) => type === `${record?.resource}.created`);
  const notes = [...notesOnLostHistory(store, hasBeginning ? entries[0]?.at : undefined)];
  if (steps.length === 0) throw nothingKnown(topic.name, notes);
  if (part) notes.push({ code: "shortened", text: `There are more events and changes. These are ${part}.` });
  if (sent.length === MAX_DELIVERIES)
    notes.push({
      code: "shortened",
      text: "There are too many deliveries to tell, so the earliest are shown as not sent.",
    });
  notes.push(...notesOnOtherDestinations(destinations, steps));

  for (const each of [...steps.filter(({ kind }) => kind === "read"), ...steps.flatMap((step) => step.destinations)])
    each.text = commandsFor(installedAs, each.text);
  return { about: topic.name, steps, notes };
}

/** Notes on what retention or a restore may have removed from a story. If `beganAt` is not known, any loss may apply. */
function* notesOnLostHistory(store: Store, beganAt: string | undefined): Generator<Note> {
  for (const log of ["events", "changes", "deliveries"] as const) {
    const until = removedUpTo(store, log);
    // The event that began a story comes a little before its first change.
    if (until && (!beganAt || Date.parse(beganAt) - HOUR <= Date.parse(until))) {
      const text = `Retention has removed ${log} up to ${moment(until)} UTC, so some may be missing here.`;
      yield { code: "retention", text };
    }
  }
  const resumesAfter = historyResumesAfter(store);
  if (resumesAfter === 0) return;
  // A lost record is found again, as if it were new, within a day of sweeps.
  const resumedAt = stampAfter(store, "changes", resumesAfter) ?? store.stamp();
  if (!beganAt || Date.parse(beganAt) < Date.parse(resumedAt) + DAY) {
    const text = `The database was restored or replaced before ${moment(resumedAt)} UTC, so part of this story may be lost.`;
    yield { code: "restore", text };
  }
}

/** Accounts for the destinations that no step mentions. */
function* notesOnOtherDestinations(destinations: DestinationRow[], steps: StoryStep[]): Generator<Note> {
  const mentioned = new Set(steps.flatMap((step) => step.destinations.map(({ destination }) => destination)));
  const others = destinations.filter(({ name, cursor }) => cursor !== null && !mentioned.has(name));
  for (const stream of new Set(others.map((row) => row.stream))) {
    const names = others.filter((row) => row.stream === stream).map(({ name }) => name);
    yield { code: "stream", text: `Nothing here is for ${names.join(", ")}, whose \`stream\` is "${stream}".` };
  }
}

const MAX_READS = 10;

function readStep(at: string, type: "waiting" | "parked" | "done" | "none", text: string): StoryStep {
  return { at, kind: "read", id: null, type, text, destinations: [] };
}

function owedInWords({ store, sync }: Sources, { state, due_ms, error, misses, attempts }: ReadRow): string {
  if (state === "parked")
    return `Parked after ${counted(attempts, "failure")} (${error}). \`listingsd retry reads\` tries again.`;
  const dueMs = Math.max(due_ms ?? 0, sync?.pausedUntil() ?? 0);
  const sentences = [
    dueMs > store.now() ? `Waiting, due ${fromNow(store, dueMs)}.` : "Waiting its turn.",
    misses > 0 && "The provider does not yet show what the event named.",
    error && `The last try failed (${error}).`,
    sync?.pausedUntil() && "All reading is paused: `listingsd status` says why.",
  ];
  return sentences.filter(Boolean).join(" ");
}

export function owedReads(sources: Sources, topic: Topic): StoryStep[] {
  const { store } = sources;
  const owed = store.db.select().from(reads).where(topic.reads).limit(MAX_READS).all();
  return owed.map((read) =>
    readStep(store.stamp(), read.state === "parked" ? "parked" : "waiting", owedInWords(sources, read)),
  );
}

/**
 * A read's row is removed once it is done, so a story has only the reads that are still owed and the last that was
 * made. `askedAt` is when the last event that asked for a read arrived, if there is one.
 */
function readSteps(sources: Sources, topic: Topic, askedAt: string | undefined): StoryStep[] {
  const { store, sync } = sources;
  if (!sync) return askedAt ? [readStep(askedAt, "none", `Nothing is read: the ${KEY_MISSING}.`)] : [];
  const owed = owedReads(sources, topic);
  const { record } = topic;
  const doneAt = record && lastReadAt(store, record.resource, record.id);
  const done = doneAt ? [readStep(doneAt, "done", "Done. This is the last read that showed the record.")] : [];
  if (owed.length > 0 || !askedAt || (doneAt && doneAt >= askedAt)) return [...done, ...owed];
  if (!record) return [readStep(askedAt, "done", "Done. No read is still owed.")];
  return [...done, readStep(askedAt, "none", "No read is still owed, and none since this event has shown the record.")];
}
