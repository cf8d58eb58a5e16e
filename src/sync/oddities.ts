import type { Store } from "../store/store.ts";
import type { Logger } from "../support/log.ts";
import type { Trouble } from "../support/trouble.ts";

/** Odd ways of the provider that are being worked around. Each is a warning until it has not been seen for a while. */
export class Oddities {
  private readonly seen = new Map<string, { trouble: Trouble; untilMs: number }>();

  constructor(
    private readonly store: Store,
    private readonly log: Logger,
  ) {}

  note(subject: string, trouble: Trouble, forMs: number): void {
    if (!this.has(subject)) this.log.warn(trouble.problem);
    this.seen.set(subject, { trouble, untilMs: this.store.now() + forMs });
  }

  clear(subject: string): void {
    this.seen.delete(subject);
  }

  has(subject: string): boolean {
    return (this.seen.get(subject)?.untilMs ?? 0) > this.store.now();
  }

  warnings(): Trouble[] {
    return [...this.seen].filter(([subject]) => this.has(subject)).map(([, { trouble }]) => trouble);
  }
}
