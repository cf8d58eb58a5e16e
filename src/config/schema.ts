import * as z from "zod";
import { type Limits, PLANS } from "../provider/plans.ts";
import { SHAPE_NAMES, SWEEPS } from "../resources/index.ts";
import { hasLogin } from "../support/login.ts";
import type { Patterns } from "../sync/schedule.ts";
import { destinations } from "./destination.ts";
import { keeping } from "./keeping.ts";
import { adminKeys, database, receiver } from "./receiving.ts";
import { reportTo } from "./reports.ts";
import { pattern, timezone } from "./schedules.ts";
import * as value from "./values.ts";

const SHARE = "must be a number above 0 and at most 1, such as 0.8";
const FIELDS = `must be a list such as ["review.authorUrl"]: one of ${SHAPE_NAMES.join(", ")}, a dot and a field`;
const LOGIN = "cannot hold a user or password, since the API key takes the one Authorization header: remove them";
const provider = value
  .table({
    key: value.headerSafeSecret,
    url: value.webUrl
      .refine((url) => !URL.canParse(url) || !hasLogin(url), LOGIN)
      .transform((url) => url.replace(/\/+$/, ""))
      .default("https://listingsapi.com/api/v4"),
    plan: value.oneOf(["launch", "growth"]).default("launch"),
    per_minute: value.count.optional(),
    per_hour: value.count.optional(),
    per_day: value.count.optional(),
    share: z.number(SHARE).gt(0, SHARE).max(1, SHARE).default(0.8),
    ignore_fields: z
      .array(value.text.regex(new RegExp(`^(${SHAPE_NAMES.join("|")})\\.\\w+$`), FIELDS), FIELDS)
      .default([]),
  })
  .transform(({ key, url, plan, per_minute, per_hour, per_day, ...rest }) => {
    const { minute, hour, day } = PLANS[plan];
    const limits: Limits = { minute: per_minute ?? minute, hour: per_hour ?? hour, day: per_day ?? day };
    return { key, url, limits, ...rest };
  });

const patterns = Object.fromEntries(SWEEPS.map(({ name }) => [name, pattern.optional()]));
const sweeps = value.table({ ...patterns, timezone: timezone.default("UTC") }).transform((table): Patterns => {
  const given: Partial<Record<string, string>> = table;
  const chosen = SWEEPS.map(({ name, pattern, offWith = "" }) => [
    name,
    given[name] ?? (given[offWith] === "off" ? "off" : pattern),
  ]);
  return { ...Object.fromEntries(chosen), timezone: table.timezone };
});

const keys = {
  name: value.name.default("listingsd"),
  database,
  receiver,
  provider: provider.prefault({}),
  sweeps: sweeps.prefault({}),
  admin: value.table(adminKeys).prefault({}),
  heartbeat: value.table({ url: value.webUrl.optional() }).prefault({}),
  backup: value
    .table({ folder: value.text.optional(), schedule: pattern.default("40 2 * * *"), keep: value.count.default(7) })
    .prefault({}),
  retention: value
    .table({
      events: keeping.prefault("90d"),
      changes: keeping.prefault("365d"),
      deliveries: keeping.prefault("30d"),
    })
    .prefault({}),
  destination: destinations.default([]),
};

/** A report may name a destination that is at fault, so the names are taken from the settings as they were written. */
export function schemaFor(destinationNames: string[]) {
  return value.table({ ...keys, report: value.namedTables("report", reportTo(destinationNames)).default([]) });
}
