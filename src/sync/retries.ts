import { MINUTE, SECOND } from "../support/clock.ts";

const LONGEST_WAIT_MS = 5 * MINUTE;

/** The wait before a failed read or page is tried again: 5 s, then three times as long each time. */
export function retryWaitMs(failures: number): number {
  return Math.min(5 * SECOND * 3 ** (failures - 1), LONGEST_WAIT_MS);
}
