import { Cron } from "croner";

export const NEVER = Number.POSITIVE_INFINITY;

/** The times at which a cron pattern fires, in Unix milliseconds. The pattern "off" has none. */
export class Ticks {
  private readonly cron: Cron | null;
  /** Working out a tick in a time zone is slow, and the same few are asked for over and over. */
  private readonly known = new Map<number, number>();

  constructor(
    readonly pattern: string,
    readonly timezone: string,
  ) {
    // Given an offset, croner does plain arithmetic. Given a zone's name, it makes slow calls to Intl.
    const zone = timezone === "UTC" ? { utcOffset: 0 } : { timezone };
    this.cron = pattern === "off" ? null : new Cron(pattern, zone);
  }

  get isOff(): boolean {
    return this.cron === null;
  }

  /** The first tick after this time, or `NEVER`. */
  after(unixMs: number): number {
    const tick = this.known.get(unixMs) ?? this.cron?.nextRun(new Date(unixMs))?.getTime() ?? NEVER;
    if (this.known.size > 10) this.known.clear();
    this.known.set(unixMs, tick);
    return tick;
  }
}
