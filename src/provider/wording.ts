import { ProviderError } from "./failures.ts";

/** The provider's own default, for when it refuses a larger page. */
const SMALL_PAGE_SIZE = 20;

interface Choice {
  spelling: number;
  size: number | undefined;
}

/**
 * The ways to word a request that the sources disagree on, likeliest first.
 * Each bad request moves on to the likeliest that has not been refused, until one has worked.
 */
export class Wording {
  private readonly choices: [Choice, ...Choice[]];
  private current: Choice;
  private proven = false;
  private readonly refused = new Set<Choice>();

  constructor(spellings: number, pageSize: number | undefined) {
    const sizes = pageSize ? [pageSize, SMALL_PAGE_SIZE] : [undefined];
    const choices = sizes.flatMap((size) => Array.from({ length: spellings }, (_, spelling) => ({ spelling, size })));
    this.choices = choices as [Choice, ...Choice[]];
    this.current = this.choices[0];
  }

  async use<T>(send: (choice: Choice) => Promise<T>): Promise<T> {
    try {
      const result = await send(this.current);
      this.proven = true;
      return result;
    } catch (error) {
      if (this.proven || !(error instanceof ProviderError) || error.kind !== "bad_request") throw error;
      this.refused.add(this.current);
      if (this.moveTo(() => true)) throw new ProviderError("reworded", error.message);
      // Every choice has been refused, so the fault is not in the wording.
      this.refused.clear();
      this.current = this.choices[0];
      throw error;
    }
  }

  /** For a spelling that was accepted but seems to have had no effect. */
  doubt(): void {
    this.moveTo((choice, { spelling, size }) => choice.size === size && choice.spelling !== spelling);
  }

  /** Moves to the likeliest such choice that has not been refused. Returns false if there is none. */
  private moveTo(isWanted: (choice: Choice, current: Choice) => boolean): boolean {
    const next = this.choices.find((choice) => !this.refused.has(choice) && isWanted(choice, this.current));
    if (next === undefined) return false;
    this.current = next;
    this.proven = false;
    return true;
  }
}
