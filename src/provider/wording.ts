import { ProviderError } from "./failures.ts";

/**
 * The ways to word a request that the sources disagree on, likeliest first.
 * Each bad request moves on to the next, until one has worked.
 */
export class Wording<Choice> {
  private index = 0;
  private refusals = 0;
  private proven = false;

  constructor(private readonly choices: readonly [Choice, ...Choice[]]) {}

  async use<T>(send: (choice: Choice) => Promise<T>): Promise<T> {
    try {
      const result = await send(this.choices[this.index] as Choice);
      this.proven = true;
      return result;
    } catch (error) {
      if (this.proven || !(error instanceof ProviderError) || error.kind !== "bad_request") throw error;
      this.moveOn();
      // Once every choice has been refused, the fault is not in the wording.
      if (++this.refusals % this.choices.length === 0) throw error;
      throw new ProviderError("reworded", error.message);
    }
  }

  /** For a wording that was accepted, but had no effect. */
  moveOn(): void {
    this.index = (this.index + 1) % this.choices.length;
    this.proven = false;
  }
}
