// The `[provider]` and `[sweeps]` settings.

import * as z from "zod";
import { hasLogin } from "../lib/network.ts";
import * as value from "../lib/setting-values.ts";
import { cronPattern, timezone } from "../lib/setting-values.ts";
import { type Limits, PLANS } from "../provider/client.ts";
import { SHAPE_NAMES, SWEEPS } from "./resources/index.ts";
import type { Patterns } from "./sync/sweeper.ts";

const SHARE = "must be a number above 0 and at most 1, such as 0.8";
const FIELDS = `must be a list such as ["review.authorUrl"]: one of ${SHAPE_NAMES.join(", ")}, a dot and a field`;
const LOGIN = "cannot hold a user or password, since the API key takes the one Authorization header: remove them";
export const providerSettings = value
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

const patterns = Object.fromEntries(SWEEPS.map(({ name }) => [name, cronPattern.optional()]));
export const sweepSettings = value
  .table({ ...patterns, timezone: timezone.default("UTC") })
  .transform((table): Patterns => {
    const given: Partial<Record<string, string>> = table;
    const chosen = SWEEPS.map(({ name, pattern, offWith = "" }) => [
      name,
      given[name] ?? (given[offWith] === "off" ? "off" : pattern),
    ]);
    return { ...Object.fromEntries(chosen), timezone: table.timezone };
  });
