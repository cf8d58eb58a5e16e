import { DAY } from "../support/clock.ts";
import type { JsonObject } from "../support/json.ts";

/** A field is restless once it has changed in this many reads in a row of one record, with no event to say why. */
const RESTLESS_AFTER = 4;
const MAX_WATCHED = 1000;

/** Finds the fields that have a new value on every read, such as a signed link. */
export class RestlessFields {
  /** For the records that changed when last read: how many reads in a row changed each field. */
  private readonly streaks = new Map<string, Map<string, number>>();
  private readonly lastSeenMs = new Map<string, number>();

  /** Call on every read of a record, with the fields that it found changed. */
  note(resource: string, id: string, answer: JsonObject, changed: string[], nowMs: number): void {
    const record = `${resource} ${id}`;
    const before = this.streaks.get(record);
    if (!before && changed.length === 0) return;
    this.streaks.delete(record);
    // A field that only the record's other endpoint returns keeps its streak.
    const streaks = new Map([...(before ?? [])].filter(([field]) => !Object.hasOwn(answer, field)));
    for (const field of changed) {
      const streak = (before?.get(field) ?? 0) + 1;
      streaks.set(field, streak);
      if (streak >= RESTLESS_AFTER) this.lastSeenMs.set(`${resource}.${field}`, nowMs);
    }
    // Those already watched keep their place, or a long walk would push each out before its next read.
    if (streaks.size > 0 && this.streaks.size < MAX_WATCHED) this.streaks.set(record, streaks);
  }

  /** Those that were restless in the last day, as `<resource>.<field>`. */
  fields(nowMs: number): string[] {
    return [...this.lastSeenMs].filter(([, seenMs]) => nowMs - seenMs < DAY).map(([field]) => field);
  }
}
