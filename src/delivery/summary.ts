// A long queue would flood a reader, so its routine items go as one message. Everything else goes by itself.

import type { Store } from "../db/store.ts";
import { numeral, shorten } from "../lib/text.ts";
import { countedChanges } from "../messages/changes.ts";
import { type Message, message, words } from "../messages/message.ts";
import { contentOf } from "./contents.ts";
import { longestWaiting, type Waiting, waitingFor } from "./queue.ts";

const SUMMARISE_ABOVE = 20;
/** This bounds the memory that a summary takes. A longer queue makes several. */
const MAX_SUMMARISED = 10_000;
const EXAMPLES = 10;
const SUMMARISED_STREAMS = ["changes", "events", "snapshots"];

export interface Summary {
  deliveries: Waiting[];
  message: Message;
}

function isRoutine(store: Store, delivery: Waiting): boolean {
  try {
    return SUMMARISED_STREAMS.includes(delivery.stream) && !contentOf(store, delivery)?.message().urgent;
  } catch {
    // It fails by itself when its turn comes, and holds up no summary.
    return false;
  }
}

/** The summary that goes in place of `next`, or null if that goes by itself. */
export function summaryFor(store: Store, next: Waiting): Summary | null {
  if (waitingFor(store, next.destination) <= SUMMARISE_ABOVE || !isRoutine(store, next)) return null;
  // What follows an urgent item about the same record stays behind it.
  const urgentSubjects = new Set<string>();
  const deliveries = longestWaiting(store, next.destination, MAX_SUMMARISED).filter((delivery) => {
    if (!urgentSubjects.has(delivery.subject) && isRoutine(store, delivery)) return true;
    urgentSubjects.add(delivery.subject);
    return false;
  });
  return deliveries.length > SUMMARISE_ABOVE ? { deliveries, message: summarise(store, deliveries) } : null;
}

/** Counts by type, then a line for each of the first few. */
function summarise(store: Store, deliveries: Waiting[]): Message {
  const counts = new Map<string, number>();
  for (const { type } of deliveries) counts.set(type, (counts.get(type) ?? 0) + 1);
  const examples = deliveries.slice(0, EXAMPLES).flatMap((delivery) => {
    const example = contentOf(store, delivery)?.message();
    return example ? shorten([example.title, ...example.lines].join(" · "), 200) : [];
  });
  return message(`${numeral(deliveries.length)} routine updates`, [
    "None of them needs attention. Anything that does comes in a message of its own.",
    ...[...counts].map(([type, count]) =>
      deliveries[0]?.stream !== "events"
        ? countedChanges(count, type)
        : `${numeral(count)} × ${shorten(words(type), 60)}`,
    ),
    `The first ${examples.length}:`,
    ...examples,
  ]);
}
