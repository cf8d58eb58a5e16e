import * as z from "zod";
import type { Report } from "../reports/report.ts";
import { pattern, timezone } from "./schedules.ts";
import * as value from "./values.ts";

const TO = 'must be a list of one or more destinations\' names, such as ["owner"]';

/** `destinations` are the names that `to` may hold. */
export function reportTo(destinations: string[]): z.ZodType<Report> {
  const choices =
    destinations.length > 0 ? `choose from ${destinations.join(", ")}` : "add a [[destination]] of that name";
  const to = z
    .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(value.text, TO).min(1, TO))
    .superRefine((names, context) => {
      for (const name of names)
        if (!destinations.includes(name)) context.addIssue(`names "${name}", which is no destination: ${choices}`);
    });
  return value
    .table({
      name: value.name,
      title: value.text.max(120, "must be at most 120 characters").optional(),
      schedule: pattern,
      timezone: timezone.optional(),
      query: value.text,
      once_per: value.text.optional(),
      to,
    })
    .transform((given) => ({ ...given, title: given.title ?? given.name, to: [...new Set(given.to)] }));
}
