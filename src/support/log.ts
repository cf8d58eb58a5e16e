import { type DestinationStream, type LogFn, type Logger, pino } from "pino";
import { prettyFactory } from "pino-pretty";
import { type Clock, iso, MINUTE } from "./clock.ts";
import { printable } from "./text.ts";

export type { Logger };

const WARN = 40;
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

/** Standard output: JSON lines for a journal or a pipe, plain lines for a terminal. */
export function standardOutput(alwaysJson = false): DestinationStream {
  // A full disk or a closed pipe under the log must not stop the receiver.
  process.stdout.removeAllListeners("error").on("error", () => {});
  if (alwaysJson || !process.stdout.isTTY) return process.stdout;
  const pretty = prettyFactory({ singleLine: true, colorize: false, translateTime: "SYS:HH:MM:ss" });
  return { write: (line) => process.stdout.write(`${printable(pretty(line)).trimEnd()}\n`) };
}
