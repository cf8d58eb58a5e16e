import type { InboxEvent, InboxMarker } from "../db/files.ts";
import { type Clock, HOUR, systemClock, within } from "../lib/clock.ts";
import type { Logger } from "../lib/log.ts";
import { Worker } from "../lib/worker.ts";
import type { InboxFile } from "./inbox-file.ts";

/** The longest that an answer waits for its event to reach the database. */
const LONGEST_WAIT_MS = 100;
/**
 * This many events in one commit count as a burst. A burst is acknowledged without waiting for the database, and is
 * moved in larger batches.
 */
const BURST_EVENTS = 8;
const BURST_GATHER_MS = 50;
/** Whichever comes first. The file passes its limit by about this much. */
const PRUNE_EVERY = { events: 2000, bytes: 2e6 };

/** Hands the inbox file's events to one workers' thread, in order, and prunes those that it has taken. */
export class Mover {
  readonly worker: Worker;
  /** The last event that this thread's database holds. */
  cursor: number;

  /**
   * The last event that had been moved before this thread started. A database that lacks any of those has lost them,
   * and is being refilled.
   */
  private readonly movedBefore: number;
  private prunedAt = 0;
  private bytesSincePrune = 0;

  constructor(
    private readonly file: InboxFile,
    private readonly take: (events: InboxEvent[], movedBefore: number) => Promise<void>,
    marker: InboxMarker | null,
    clock: Clock,
    log: Logger,
  ) {
    // A database that does not know this file is offered all of it, and tells by their tokens which events it has.
    const isKnown = marker !== null && file.after(marker.id - 1, 1)[0]?.token === marker.token;
    this.cursor = isKnown ? marker.id : (file.after(0, 1)[0]?.id ?? file.lastId + 1) - 1;
    this.movedBefore = file.notes.movedThrough;
    this.worker = new Worker("inbox", () => this.step(), clock, log);
    void this.worker.runNow();
  }

  /** Call after each commit. On a quiet service, it returns a short wait for the events to reach the database. */
  offer(count: number): Promise<void> | undefined {
    const isQuiet = count < BURST_EVENTS && this.cursor === this.file.lastId - count;
    if (isQuiet) return within(systemClock, LONGEST_WAIT_MS, this.worker.runNow());
    this.worker.wake(BURST_GATHER_MS);
    return undefined;
  }

  private async step(): Promise<number> {
    const { file } = this;
    const { lastId } = file;
    const batch = file.after(this.cursor);
    if (batch.length > 0) await this.take(batch, this.movedBefore);
    this.cursor = batch.at(-1)?.id ?? lastId;
    if (this.cursor > file.notes.movedThrough) file.note({ movedThrough: this.cursor });

    for (const { bytes } of batch) this.bytesSincePrune += bytes.length;
    const isPruneDue = this.cursor - this.prunedAt >= PRUNE_EVERY.events || this.bytesSincePrune >= PRUNE_EVERY.bytes;
    if (batch.length === 0 || isPruneDue) {
      this.prunedAt = this.cursor;
      this.bytesSincePrune = 0;
      if (file.prune(this.cursor) > 0 && batch.length === 0) return 0;
    }
    return this.cursor < lastId ? 0 : HOUR;
  }
}
