import * as z from "zod";
import { DESTINATION_TYPES, type Destination } from "../delivery/destination.ts";
import { splitTopic } from "../delivery/formats/ntfy.ts";
import { type Limits, PLANS } from "../provider/plans.ts";
import { SHAPE_NAMES, SWEEPS } from "../resources/index.ts";
import { STREAMS } from "../store/schema.ts";
import type { Patterns } from "../sync/schedule.ts";
import { keeping } from "./keeping.ts";
import { adminKeys, database, receiver } from "./receiving.ts";
import { pattern, timezone } from "./schedules.ts";
import * as value from "./values.ts";

const name = value.text.max(64, "must be at most 64 characters").regex(/^\P{Cc}*$/u, "must be on one line");

const SHARE = "must be a number above 0 and at most 1, such as 0.8";
const FIELDS = `must be a list such as ["review.authorUrl"]: one of ${SHAPE_NAMES.join(", ")}, a dot and a field`;
const provider = value
  .table({
    key: value.headerSafeSecret,
    url: value.webUrl.transform((url) => url.replace(/\/+$/, "")).default("https://listingsapi.com/api/v4"),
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

function isSigningSecret(secret: string): boolean {
  const [, base64 = ""] = /^whsec_(.+)$/.exec(secret) ?? [];
  const bytes = Buffer.byteLength(base64, "base64");
  return z.base64().safeParse(base64).success && bytes >= 24 && bytes <= 64;
}

const MATCH = 'must be a list of one or more types, such as ["review.*"]';
const destination = value
  .table({
    name,
    type: value.oneOf(DESTINATION_TYPES).default("http"),
    url: value.webUrl,
    secret: value.text
      .refine(
        isSigningSecret,
        'must be whsec_ and the base64 of 24 to 64 bytes: make one with echo "whsec_$(openssl rand -base64 32)"',
      )
      .optional(),
    headers: value.headers.default({}),
    stream: value.oneOf([...STREAMS, "none"]).default("changes"),
    match: z.array(value.text, MATCH).min(1, MATCH).optional(),
    where: value.text.optional(),
    backfill: z.boolean("must be true or false, without quotes").optional(),
  })
  .transform((given, context): Destination => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (given.secret && given.type !== "http")
      refuse("secret", "is only for type http: put a token in headers instead");
    if (given.type === "ntfy" && !splitTopic(given.url).topic) refuse("url", "must end with the ntfy topic");
    if (given.stream === "none") {
      for (const key of ["match", "where", "backfill"] as const)
        if (given[key] !== undefined) refuse(key, 'has nothing to filter while stream is "none": remove one of them');
    }
    // A program can tell a repeat by its webhook-id, but a person cannot.
    const isProgram = given.type === "http";
    return { ...given, backfill: given.backfill ?? isProgram, refills: isProgram ? undefined : false };
  });

const destinations = z
  .array(destination, "must be written [[destination]], with double brackets")
  .superRefine((all, context) => {
    for (const [index, { name }] of all.entries()) {
      if (all.findIndex((other) => other.name === name) === index) continue;
      context.addIssue({ code: "custom", path: [index, "name"], message: "is used twice: give each its own" });
    }
  });

export const schema = value.table({
  name: name.default("listingsd"),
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
});
