import { type Clock, DAY, HOUR, MINUTE } from "../lib/clock.ts";
import { type FailureKind, ProviderError } from "./failures.ts";

/** The provider's own default, for when it refuses a larger page or is too slow with one. */
const SMALL_PAGE_SIZE = 20;
/** A refusal can come under any status, even 200. "Not found" and "archived" are about the record instead. */
const REFUSALS: FailureKind[] = ["bad_request", "refused", "unusable"];
const RETRY_ALL_AFTER_MS = 15 * MINUTE;

export interface Variant {
  spelling: number;
  size: number | undefined;
}

/**
 * The forms of one request that the provider's documents disagree on. After a refusal the next form is tried, until one
 * has worked.
 */
export class RequestVariants {
  private readonly choices: Variant[];
  private index = 0;
  private isProven = false;
  /** Every variant has been refused, so until this time a refusal does not move on to the next one. */
  private blamelessUntilMs = 0;
  /** A smaller page costs more requests, so it is only ever used for a while. */
  private smallUntilMs = 0;

  constructor(
    private readonly spellings: number,
    pageSize: number | undefined,
    private readonly clock: Clock,
  ) {
    // The full page is tried twice before the small one, in case the first refusal was a passing fault.
    const sizes = pageSize ? [pageSize, pageSize, SMALL_PAGE_SIZE] : [undefined];
    this.choices = sizes.flatMap((size) => Array.from({ length: spellings }, (_, spelling) => ({ spelling, size })));
  }

  async use<T>(send: (choice: Variant) => Promise<T>): Promise<T> {
    const now = this.clock.monotonic();
    if (this.isSmall() && now >= this.smallUntilMs) this.moveTo(this.index % this.spellings);
    try {
      const result = await send(this.choices[this.index] as Variant);
      this.isProven = true;
      return result;
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      if (error.kind === "timeout" && !this.isSmall()) {
        this.index = this.choices.length - this.spellings + (this.index % this.spellings);
        this.smallUntilMs = now + HOUR;
      }
      if (this.isProven || !REFUSALS.includes(error.kind) || now < this.blamelessUntilMs) throw error;
      this.moveTo((this.index + 1) % this.choices.length);
      this.smallUntilMs = now + DAY;
      if (this.index > 0) throw new ProviderError("reworded", error.message);
      this.blamelessUntilMs = now + RETRY_ALL_AFTER_MS;
      throw error;
    }
  }

  /** For a spelling that was accepted but seems to have had no effect. */
  doubt(): void {
    const spelling = this.index % this.spellings;
    this.moveTo(this.index - spelling + ((spelling + 1) % this.spellings));
  }

  private isSmall(): boolean {
    return this.choices[this.index]?.size === SMALL_PAGE_SIZE;
  }

  private moveTo(index: number): void {
    this.index = index;
    this.isProven = false;
  }
}
