// What a story cannot tell.
import { historyResumesAfter } from "../store/continuity.ts";
import type { DestinationRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { DAY, HOUR } from "../support/clock.ts";
import { moment } from "../support/text.ts";
import { removedUpTo, stampAfter } from "./entries.ts";
import type { Note, Step } from "./schema.ts";

/** The losses that may touch a story which began at this time. Without one, it may have begun at any time. */
export function* losses(store: Store, beganAt: string | undefined): Generator<Note> {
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
export function* bystanders(destinations: DestinationRow[], steps: Step[]): Generator<Note> {
  const mentioned = new Set(steps.flatMap((step) => step.destinations.map(({ destination }) => destination)));
  const others = destinations.filter(({ name, cursor }) => cursor !== null && !mentioned.has(name));
  for (const stream of new Set(others.map((row) => row.stream))) {
    const names = others.filter((row) => row.stream === stream).map(({ name }) => name);
    yield { code: "stream", text: `Nothing here is for ${names.join(", ")}, whose \`stream\` is "${stream}".` };
  }
}
