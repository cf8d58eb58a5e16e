// Whose turn it is to send. The destinations on one server stand in one line, and any other has a line to itself.

import { MINUTE, SECOND } from "../../lib/clock.ts";
import type { Outcome, Rate } from "../channels/channel.ts";
import { pauseMs } from "./outcomes.ts";

/** A try that has had no answer for this long no longer holds up the next. */
const LONGEST_TRY_MS = MINUTE;

/** With this many mails refused in a row, each for the first time, the trouble is taken to be the server's. */
const REFUSALS_FOR_OUTAGE = 3;

/** An outage counts from the failures that led up to it, unless they ended longer ago than this. */
const LONGEST_LULL_MS = 5 * MINUTE;

/** A destination that has something to send now. */
export interface Place {
  name: string;
  /** The lowest goes first, and of equals the one whose delivery is oldest. */
  rank: number;
  deliveryId: number;
  /** Its message or its address has been refused before. */
  wasRefused: boolean;
  /** When its message was last put back, or 0. */
  triedMs: number;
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
  /** Since a message was last taken: how many were refused for the first time, and when the failures began and last came. */
  private spell: { refusals: number; sinceMs: number; lastMs: number } | null = null;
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

  /** Takes in how an attempt ended. */
  hear(outcome: Outcome, wasRefused: boolean, now: number): void {
    this.tryEndsMs = 0;
    if (outcome.kind === "unbuilt") return;
    if (outcome.kind === "delivered") {
      this.spell = this.outage = null;
      return;
    }
    const spell = this.spell ?? { refusals: 0, sinceMs: now, lastMs: now };
    if (!this.outage && now - spell.lastMs > LONGEST_LULL_MS) spell.sinceMs = now;
    const isRefusal = outcome.kind === "refused" || outcome.kind === "put_off";
    if (isRefusal && !wasRefused) spell.refusals++;
    this.spell = { ...spell, lastMs: now };

    const isWidespread = spell.refusals >= REFUSALS_FOR_OUTAGE;
    if ((outcome.kind === "unavailable" && outcome.isServerWide) || (isRefusal && isWidespread))
      this.pause(outcome.error, outcome.kind === "put_off" ? null : outcome.waitMs, spell.sinceMs, now);
    else if (!isWidespread) this.outage = null;
  }

  private pause(error: string, waitMs: number | null, sinceMs: number, now: number): void {
    const { failures: before = 0, pausedUntilMs = 0 } = this.outage ?? {};
    // Attempts that were in flight together count as one failure.
    const failures = pausedUntilMs > now ? before : before + 1;
    const untilMs = Math.max(pausedUntilMs, now + pauseMs(waitMs, failures));
    this.outage = { error, sinceMs, failures, pausedUntilMs: untilMs };
  }

  /** In an outage, what has not been refused goes first and the tries go round, so that no one mail keeps it going. */
  private first(): Place | undefined {
    const inOrder = (a: Place, b: Place): number =>
      (this.outage && (Number(a.wasRefused) - Number(b.wasRefused) || a.triedMs - b.triedMs)) ||
      a.rank - b.rank ||
      a.deliveryId - b.deliveryId;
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
