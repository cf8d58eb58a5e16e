// How long a log is kept.
import * as z from "zod";
import { DAY } from "../support/clock.ts";
import { parseDuration } from "./values.ts";

const MONTH = (365.25 * DAY) / 12;
const KEEPING = 'must be a duration in quotes, such as "90d" or "6mo", or "forever"';

export interface Keeping {
  ms: number;
  /** Set for a value that people write with either of two meanings. Nothing is pruned until it is respelt. */
  doubt?: string;
}

function keepingOf(value: string): Keeping | undefined {
  const [, number, unit = ""] = /^([\d.]+) *([a-z]+)$/i.exec(value) ?? [];
  const ms = /^(mo|mos|months?)$/i.test(unit) ? Number(number) * MONTH : parseDuration(value);
  const doubted = (spellings: string): Keeping => ({
    ms: Infinity,
    doubt: `"${value}" could mean two things: write ${spellings}`,
  });
  if (/^for ?ever$/i.test(value)) return { ms: Infinity };
  if (ms === undefined || Number.isNaN(ms)) return undefined;
  if (ms === 0) return doubted('"forever" to keep everything, or "1s" to keep nothing');
  if (/^m$/i.test(unit)) return doubted(`"${number}mo" for months, or "${number}min" for minutes`);
  return { ms: ms > 100 * 366 * DAY ? Infinity : ms };
}

export const keeping = z.string(KEEPING).transform((value, context): Keeping => {
  const parsed = keepingOf(value.trim());
  if (!parsed) context.addIssue(KEEPING);
  return parsed ?? z.NEVER;
});

/** One sentence for each value that is in doubt. */
export function retentionDoubts(retention: Record<string, Keeping>): string[] {
  return Object.entries(retention).flatMap(([log, { doubt }]) => (doubt ? `retention.${log} = ${doubt}` : []));
}
