import { DAY } from "../support/clock.ts";

/** A field is restless once it has changed in this many reads in a row of one record, with no event to say why. */
const RESTLESS_AFTER = 4;
const MAX_WATCHED = 1000;

/** Finds the fields that have a new value on every read, such as a signed link. */
export class RestlessFields {
  /** For the records that changed when last read: how many reads in a row changed each field. */
  private readonly streaks = new Map<string, Map<string, number>>();
  private readonly lastSeenMs = new Map<string, number>();

  /** Call on every read of a record, with the fields that it found changed, as `<resource>.<field>`. */
  note(record: string, changed: string[], nowMs: number): void {
    const before = this.streaks.get(record);
    this.streaks.delete(record);
    if (changed.length === 0) return;
    const streaks = new Map(changed.map((field) => [field, (before?.get(field) ?? 0) + 1]));
    for (const [field, streak] of streaks) if (streak >= RESTLESS_AFTER) this.lastSeenMs.set(field, nowMs);
    // Those already watched keep their place, or a long walk would push each out before its next read.
    if (this.streaks.size < MAX_WATCHED) this.streaks.set(record, streaks);
  }

  /** Those that were restless in the last day. */
  fields(nowMs: number): string[] {
    return [...this.lastSeenMs].filter(([, seenMs]) => nowMs - seenMs < DAY).map(([field]) => field);
  }
}
