// The kinds of value that say when something runs.
import { Cron } from "croner";
import { text, works } from "./values.ts";

export const pattern = text
  .transform((value) => (value.toLowerCase() === "off" ? "off" : value))
  .refine(
    (value) => value === "off" || works(() => new Cron(value).nextRuns(2).length === 2),
    'must be a cron pattern that recurs, such as "*/15 * * * *", or "off"',
  );

export const timezone = text.refine(
  (timeZone) => works(() => new Intl.DateTimeFormat("en", { timeZone })),
  'must be the name of a time zone, such as "Europe/London"',
);
