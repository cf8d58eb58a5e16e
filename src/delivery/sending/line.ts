// Whose turn it is to send. The destinations on one server stand in one line, and any other has a line to itself.

import { MINUTE, SECOND } from "../../lib/clock.ts";
import type { Outcome, Rate } from "../channels/channel.ts";
import { pauseMs } from "./outcomes.ts";

/** A try that has had no answer for this long no longer holds up the next. */
const LONGEST_TRY_MS = MINUTE;

/** A destination that has something to send now. */
export interface Place {
  name: string;
  /** The lowest goes first, and of equals the one whose delivery is oldest. */
  rank: number;
  deliveryId: number;
  wake(): void;
}

export interface Outage {
  error: string;
  sinceMs: number;
  failures: number;
  pausedUntilMs: number;
}

export class Line {
  readonly pace: Pace;
  /** Set while the whole server fails. It is not stored, so a reload or a restart tries at once. */
  outage: Outage | null = null;

  private readonly places = new Map<string, Place>();
  /** When each destination last met a failure of the server, unless it has got through since. */
  private readonly refusedAtMs = new Map<string, number>();
  /** Those who met it again straight after another got through. The trouble is their own. */
  private readonly troubled = new Set<string>();
  private hasJustDelivered = false;
  private tryEndsMs = 0;

  constructor(
    readonly server: string | undefined,
    rates: Rate[],
  ) {
    this.pace = new Pace(rates);
  }

  /** Returns how long until its turn, which is infinite while another is ahead. */
  join(place: Place, now: number): number {
    this.places.set(place.name, place);
    if (this.first() !== place) return Infinity;
    return Math.max(this.pace.nextTurnMs(), this.outage?.pausedUntilMs ?? 0, this.tryEndsMs) - now;
  }

  leave(name: string): void {
    this.places.delete(name);
  }

  /** Only the first in line watches the time, so it must be woken whenever another has changed anything. */
  wakeFirst(unless: string): void {
    const first = this.first();
    if (first?.name !== unless) first?.wake();
  }

  takeTurn(now: number): void {
    this.pace.takeTurn(now);
    // A failing server gets one try in each pause.
    if (this.outage) this.tryEndsMs = now + LONGEST_TRY_MS;
  }

  endPause(): void {
    if (this.outage) this.outage.pausedUntilMs = 0;
  }

  /** Takes in how an attempt ended, and gives the outcome back with the blame where it belongs. */
  judge(name: string, outcome: Outcome, now: number): Outcome {
    this.tryEndsMs = 0;
    if (outcome.kind === "unbuilt") return outcome;
    if (outcome.kind !== "unavailable" || !outcome.isServerWide) {
      this.outage = null;
      this.hasJustDelivered ||= outcome.kind === "delivered";
      this.refusedAtMs.delete(name);
      this.troubled.delete(name);
      return outcome;
    }

    if (!this.troubled.has(name)) {
      if (this.hasJustDelivered && this.refusedAtMs.has(name)) this.troubled.add(name);
      this.hasJustDelivered = false;
    }
    this.refusedAtMs.set(name, now);
    if (this.troubled.has(name)) return { ...outcome, isServerWide: false };

    const { sinceMs = now, failures: before = 0, pausedUntilMs = 0 } = this.outage ?? {};
    // Attempts that were in flight together count as one failure.
    const failures = pausedUntilMs > now ? before : before + 1;
    const untilMs = Math.max(pausedUntilMs, now + pauseMs(outcome.waitMs, failures));
    this.outage = { error: outcome.error, sinceMs, failures, pausedUntilMs: untilMs };
    return outcome;
  }

  /** In an outage the tries go round, so that one recipient's trouble cannot pass for the server's for long. */
  private first(): Place | undefined {
    const triedAt = ({ name }: Place): number => (this.outage && this.refusedAtMs.get(name)) ?? 0;
    const inOrder = (a: Place, b: Place): number =>
      triedAt(a) - triedAt(b) || a.rank - b.rank || a.deliveryId - b.deliveryId;
    let first: Place | undefined;
    for (const place of this.places.values()) if (!first || inOrder(place, first) < 0) first = place;
    return first;
  }
}

/** When the next message may go. Several destinations can share one, so a turn is taken before the attempt. */
class Pace {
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
