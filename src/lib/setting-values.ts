// The kinds of value that settings have. Each says what it must be when it is given something else.

import { Cron } from "croner";
import ms, { type StringValue } from "ms";
import * as z from "zod";
import { DAY } from "./clock.ts";
import { OperatorError } from "./errors.ts";
import { parseHours } from "./hours.ts";
import type { Address } from "./http-server.ts";
import { parseZone } from "./zones.ts";

export const NOT_A_TABLE = "must be a table: put its name in square brackets on a line of its own";

/** A table that knows its own keys, so that a misspelt one can be answered with the right ones. */
export function table<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `is not a setting: here there can be ${Object.keys(shape).join(", ")}`
        : NOT_A_TABLE,
  });
}

export const text = z.string("must be text in quotes").trim().min(1, "is empty: give it a value, or remove the line");

export const name = text.max(64, "must be at most 64 characters").regex(/^\P{Cc}*$/u, "must be on one line");

/** Pasting often brings a newline along, and an empty value is one that has not been filled in yet. */
export const secret = z
  .string("must be text in quotes")
  .trim()
  .transform((value) => value || undefined)
  .optional();

export const headerSafeSecret = secret.refine(
  (value) => /^[\x20-\x7e]*$/.test(value ?? ""),
  "holds a line break or a character that is not ASCII: copy it again",
);

export const count = z.int("must be a whole number, without quotes").positive("must be 1 or more");

/** Milliseconds, or undefined unless this is a number with a unit, as in "5m" or "90 days". */
export function parseDuration(value: string): number | undefined {
  return /^[\d.]+ *[a-z]+$/i.test(value) ? ms(value as StringValue) : undefined;
}

const DURATION = 'must be a duration in quotes, such as "30s", "5m" or "90d", of at most 100 years';
export const duration = z
  .string(DURATION)
  .transform((value) => parseDuration(value.trim()))
  .pipe(z.number(DURATION).max(100 * 366 * DAY, DURATION));

const ADDRESS = 'must be a host and a port in quotes, such as "127.0.0.1:8787"';
export const address = z.string(ADDRESS).transform((value, context): Address => {
  const [, ipv6, host, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(value.trim()) ?? [];
  if (port === undefined || Number(port) > 65_535) context.addIssue(ADDRESS);
  return { host: ipv6 ?? host ?? "", port: Number(port) };
});

const WEB_URL = "must be a whole URL that starts with https:// or http://";
const ODD_PASSWORD = ", and in a password write / as %2F, ? as %3F, # as %23 and a space as %20";
export const webUrl = text.refine((value) => /^https?:\/\/\S+$/i.test(value) && URL.canParse(value), {
  error: ({ input }) => WEB_URL + (/\/\/.*:.*@/.test(String(input)) ? ODD_PASSWORD : ""),
});

export function oneOf<const Choices extends readonly [string, ...string[]]>(choices: Choices) {
  const message = `must be one of ${choices.join(", ")}`;
  return z.string(message).trim().toLowerCase().pipe(z.enum(choices, message));
}

export function works(attempt: () => unknown): boolean {
  try {
    return Boolean(attempt());
  } catch {
    return false;
  }
}

export const headers = z
  .record(
    z.string(),
    z.string("must be text in quotes").trim(),
    'must be a table, such as { Authorization = "Bearer …" }',
  )
  .refine((given) => works(() => new Headers(given)), "holds a name or value that HTTP does not allow: use plain ASCII")
  .transform((given) => Object.fromEntries(Object.entries(given).map(([name, value]) => [name.toLowerCase(), value])));

export const cronPattern = text
  .transform((value) => (value.toLowerCase() === "off" ? "off" : value))
  .refine(
    (value) => value === "off" || works(() => new Cron(value).nextRuns(2).length === 2),
    'must be a cron pattern that recurs, such as "*/15 * * * *", or "off"',
  );

function readBy<Value>(parse: (typed: string) => Value) {
  return text.transform((typed, context): Value => {
    try {
      return parse(typed);
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      context.addIssue(error.message);
      return z.NEVER;
    }
  });
}

export const timezone = readBy(parseZone);

export const hours = readBy(parseHours);

/** An entry of a list whose settings are wrong. It is "held": it does nothing, and misses nothing, until they are mended. */
export interface FaultyEntry {
  /** Null if the name is missing too. */
  name: string | null;
  fault: string;
}
