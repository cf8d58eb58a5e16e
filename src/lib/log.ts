// The logger, and its output to a terminal, a pipe or systemd's journal.

import { once } from "node:events";
import { fstatSync } from "node:fs";
import { isatty } from "node:tty";
import { type DestinationStream, type LogFn, type Logger, pino } from "pino";
import sonicBoom from "sonic-boom";
import { type Clock, iso, MINUTE, SECOND, systemClock, within } from "./clock.ts";
import { printable } from "./text.ts";

export type { Logger };

const WARN = 40;
const MAX_UNWRITTEN_BYTES = 1024 * 1024;
const REPEAT_AFTER_MS = 10 * MINUTE;

/**
 * JSON lines. A warning or error is written once in ten minutes, with the number of repeats left out since.
 * Repeats are told by their message, so whatever varies belongs in the fields.
 */
export function createLogger(clock: Clock, stream: DestinationStream): Logger {
  const written = new Map<string, { at: number; repeats: number }>();

  function logMethod(this: Logger, args: Parameters<LogFn>, write: LogFn, level: number): void {
    if (level >= WARN) {
      const [fields, message]: unknown[] = typeof args[0] === "string" ? [{}, args[0]] : args;
      const last = written.get(String(message));
      if (last && clock.monotonic() - last.at < REPEAT_AFTER_MS) {
        last.repeats++;
        return;
      }
      written.set(String(message), { at: clock.monotonic(), repeats: 0 });
      if (last?.repeats) args = [{ ...(fields as object), repeats: last.repeats }, String(message)];
    }
    write.apply(this, args);
  }

  return pino(
    {
      base: null,
      timestamp: () => `,"time":"${iso(clock.now())}"`,
      formatters: { level: (level) => ({ level }) },
      hooks: { logMethod },
    },
    stream,
  );
}

/**
 * Standard output: JSON lines for a journal or a pipe, plain lines for a terminal. Node's own stream would block the
 * thread on a stopped terminal or a full pipe, so this one writes in the background, and drops lines that pile up.
 */
export async function standardOutput(alwaysJson = false): Promise<DestinationStream & { flushed(): Promise<boolean> }> {
  const stream = new sonicBoom.SonicBoom({ fd: 1, sync: false, maxLength: MAX_UNWRITTEN_BYTES });
  // A full disk or a closed pipe under the log must not stop the receiver.
  stream.on("error", () => {});
  const pretty = isatty(1) && !alwaysJson && (await terminalFormat());
  const plain = (line: string): string => (pretty ? `${printable(pretty(line)).trimEnd()}\n` : line);
  const format = isJournal(1) ? withPriority : plain;
  return {
    write: (line) => void stream.write(format(line)),
    async flushed() {
      const drained = once(stream, "drain").then(
        () => true,
        () => true,
      );
      return (await within(systemClock, SECOND / 2, drained)) ?? false;
    },
  };
}

/** Its library is loaded only for a terminal, so that it takes no memory in a service. */
async function terminalFormat(): Promise<(line: string) => string> {
  const { prettyFactory } = (await import("pino-pretty")).default;
  return prettyFactory({ singleLine: true, colorize: false, translateTime: "SYS:HH:MM:ss" });
}

const PRIORITIES = { error: "<3>", warn: "<4>" };

/** Child processes inherit JOURNAL_STREAM even when their output goes elsewhere, so compare it with the real stream. */
function isJournal(descriptor: number): boolean {
  if (!process.env.JOURNAL_STREAM) return false;
  const { dev, ino } = fstatSync(descriptor, { bigint: true });
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

/** The journal takes a line's priority from a prefix, which it removes. A line without one is information. */
function withPriority(logLine: string): string {
  const level = /^\{"level":"(error|warn)"/.exec(logLine)?.[1] as keyof typeof PRIORITIES | undefined;
  return level ? PRIORITIES[level] + logLine : logLine;
}

/** Writes to standard error at once, for a process that is about to end. */
export function complain(line: string): void {
  console.error(isJournal(2) ? PRIORITIES.error + line : line);
}
