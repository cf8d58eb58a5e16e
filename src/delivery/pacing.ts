import { SECOND } from "../support/clock.ts";

/** Up to `burst` messages at once, and then one every `everyMs`. */
export interface Rate {
  burst: number;
  everyMs: number;
}

export const ONE_A_SECOND: Rate = { burst: 1, everyMs: SECOND };

/** When the next message may go. Several destinations can share one, so a turn is taken before the attempt. */
export class Pace {
  /** A rate is kept as one number: the time at which its whole burst will be available again. */
  private wholeAt: number[];
  private restUntil = 0;

  constructor(private readonly rates: Rate[]) {
    this.wholeAt = rates.map(() => 0);
  }

  /** Takes in a `destinations.rates`. Of those who share the pace, the last to send stored the latest times. */
  restore(saved: string): void {
    const wholeAt: number[] = JSON.parse(saved);
    this.update((at, _, index) => Math.max(at, wholeAt[index] ?? 0));
  }

  saved(): string {
    return JSON.stringify(this.wholeAt);
  }

  nextTurnMs(): number {
    const turns = this.rates.map(({ burst, everyMs }, index) => (this.wholeAt[index] ?? 0) - (burst - 1) * everyMs);
    return Math.max(this.restUntil, ...turns);
  }

  takeTurn(now: number): void {
    this.update((at, { everyMs }) => Math.max(at, now) + everyMs);
  }

  /** A message that did not arrive uses up no allowance. The short rest keeps a run of refusals from becoming a flood. */
  giveBackTurn(now: number): void {
    this.update((at, { everyMs }) => at - everyMs);
    if (this.rates.length > 0) this.restUntil = now + SECOND;
  }

  private update(next: (at: number, rate: Rate, index: number) => number): void {
    this.wholeAt = this.rates.map((rate, index) => next(this.wholeAt[index] ?? 0, rate, index));
  }
}
