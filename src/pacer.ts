import type { Clock } from "./support/clock.ts";

const REST_AFTER_MS = 4;
/** A stop waits for the rest to end, so a stalled disk must not earn a long one. */
const LONGEST_REST_MS = 250;

/**
 * Shares the thread between webhooks and everything else. Node accepts one connection in each turn of its loop, so
 * slices back to back would let only a few through. All other work rests for half as long as it has held the thread.
 */
export class Pacer {
  private rested: Promise<void> = Promise.resolve();
  private heldMs = 0;

  constructor(private readonly clock: Clock) {}

  /** Slices run in the order asked. One that returns a promise holds its turn only until its first await. */
  async run<Result>(slice: () => Result | Promise<Result>): Promise<Result> {
    const turn = this.rested;
    let endTurn = (): void => {};
    this.rested = new Promise((resolve) => {
      endTurn = resolve;
    });
    await turn;

    const startedAt = this.clock.monotonic();
    try {
      return slice();
    } finally {
      this.heldMs += this.clock.monotonic() - startedAt;
      if (this.heldMs > REST_AFTER_MS) {
        this.clock.after(Math.min(this.heldMs / 2, LONGEST_REST_MS), endTurn);
        this.heldMs = 0;
      } else endTurn();
    }
  }
}
