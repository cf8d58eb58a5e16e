import { DAY, HOUR, MINUTE } from "../lib/clock.ts";

export const WINDOW_MS = { minute: MINUTE, hour: HOUR, day: DAY } as const;
export type Window = keyof typeof WINDOW_MS;
export const WINDOWS = Object.keys(WINDOW_MS) as Window[];

/** Requests allowed in each window. */
export type Limits = Record<Window, number>;

export const PLANS = {
  launch: { minute: 10, hour: 600, day: 7200 },
  growth: { minute: 50, hour: 3000, day: 36_000 },
} as const satisfies Record<string, Limits>;
