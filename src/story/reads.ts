// A read's row is removed once it is done, so a story has the reads that are still owed, or else the last that was made.
import type { Parts } from "../admin/parts.ts";
import { relative } from "../admin/status/wording.ts";
import { type ReadRow, reads } from "../store/schema.ts";
import { iso } from "../support/clock.ts";
import { counted } from "../support/text.ts";
import { KEY_MISSING } from "../sync/sync.ts";
import { lastReadAt } from "./find.ts";
import type { Step } from "./schema.ts";
import type { Topic } from "./topics.ts";

const MAX_READS = 10;

function readStep(at: string, type: "waiting" | "parked" | "done" | "none", text: string): Step {
  return { at, kind: "read", id: null, type, text, destinations: [] };
}

function owedInWords({ store, sync }: Parts, { state, due_ms, error, misses, attempts }: ReadRow): string {
  if (state === "parked")
    return `Parked after ${counted(attempts, "failure")} (${error}). \`listingsd retry reads\` tries again.`;
  const dueMs = Math.max(due_ms ?? 0, sync?.pausedUntil() ?? 0);
  const sentences = [
    dueMs > store.now()
      ? `Waiting, due ${relative(iso(store.timeline.toWall(dueMs)), store.stamp())}.`
      : "Waiting its turn.",
    misses > 0 && "The provider does not yet show what the event named.",
    error && `The last try failed (${error}).`,
    sync?.pausedUntil() && "All reading is paused: `listingsd status` says why.",
  ];
  return sentences.filter(Boolean).join(" ");
}

export function owedReads(parts: Parts, topic: Topic): Step[] {
  const { store } = parts;
  const owed = store.db.select().from(reads).where(topic.reads).limit(MAX_READS).all();
  return owed.map((read) =>
    readStep(store.stamp(), read.state === "parked" ? "parked" : "waiting", owedInWords(parts, read)),
  );
}

/** `askedAt` is when the last event that asked for a read arrived, if there is one. */
export function readSteps(parts: Parts, topic: Topic, askedAt: string | undefined): Step[] {
  const { store, sync } = parts;
  if (!sync) return askedAt ? [readStep(askedAt, "none", `Nothing is read: the ${KEY_MISSING}.`)] : [];
  const owed = owedReads(parts, topic);
  const { record } = topic;
  const doneAt = record && lastReadAt(store, record.resource, record.id);
  const done = doneAt ? [readStep(doneAt, "done", "Done. This is the last read that showed the record.")] : [];
  if (owed.length > 0 || !askedAt || (doneAt && doneAt >= askedAt)) return [...done, ...owed];
  if (!record) return [readStep(askedAt, "done", "Done. No read is still owed.")];
  return [...done, readStep(askedAt, "none", "No read is still owed, and none since this event has shown the record.")];
}
