// A rate is kept as one number: the time at which its whole burst will be available again.
import type { DestinationRow } from "../store/schema.ts";
import type { Rate } from "./formats/format.ts";

export function nextSendMs(rates: Rate[], row: DestinationRow): number {
  const wholeAt: number[] = JSON.parse(row.rates);
  return Math.max(0, ...rates.map(({ burst, everyMs }, index) => (wholeAt[index] ?? 0) - (burst - 1) * everyMs));
}

/** The value of `destinations.rates` after one more message. */
export function afterSending(rates: Rate[], row: DestinationRow, now: number): string {
  const wholeAt: number[] = JSON.parse(row.rates);
  return JSON.stringify(rates.map(({ everyMs }, index) => Math.max(wholeAt[index] ?? 0, now) + everyMs));
}
