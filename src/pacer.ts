import type { Clock } from "./clock.ts";

const LONG_SLICE_MS = 4;

/**
 * Shares the thread between webhooks and everything else. Node accepts one connection in each turn of its loop, so long
 * slices back to back would let only a few through. After one, all other work rests for half as long as it took.
 */
export class Pacer {
  private rested: Promise<void> = Promise.resolve();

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
      const heldMs = this.clock.monotonic() - startedAt;
      if (heldMs > LONG_SLICE_MS) this.clock.after(heldMs / 2, endTurn);
      else endTurn();
    }
  }
}
