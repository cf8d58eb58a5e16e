import { fstatSync } from "node:fs";

const PRIORITIES = { error: "<3>", warn: "<4>" };

/** Children inherit the variable even when their output goes elsewhere, so it names the stream that it is about. */
export function isJournal(descriptor: number): boolean {
  if (!process.env.JOURNAL_STREAM) return false;
  const { dev, ino } = fstatSync(descriptor, { bigint: true });
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

/** The journal takes a line's priority from a prefix, which it removes. A line without one is information. */
export function withPriority(logLine: string): string {
  const level = /^\{"level":"(error|warn)"/.exec(logLine)?.[1] as keyof typeof PRIORITIES | undefined;
  return level ? PRIORITIES[level] + logLine : logLine;
}

/** Writes to standard error at once, for a process that is about to end. */
export function complain(line: string): void {
  console.error(isJournal(2) ? PRIORITIES.error + line : line);
}
