import type { ErrandLimits } from "../errands.ts";
import { SECOND } from "../support/clock.ts";

export interface SizeLimit {
  rows: number;
  /** Of the rows as JSON. */
  bytes: number;
}

/** A report is stored and mailed. The result of `query` is only printed, and may be every review of an account. */
export const REPORT_LIMIT: SizeLimit = { rows: 10_000, bytes: 5e6 };
export const QUERY_LIMIT: SizeLimit = { rows: 250_000, bytes: 50e6 };

export const PROCESS_LIMITS: ErrandLimits = { limitMs: 30 * SECOND, memoryBytes: 400e6 };
