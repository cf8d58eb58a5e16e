import * as z from "zod";
import { ALERTS, DESTINATION_TYPES, type Destination } from "../delivery/destination.ts";
import { splitTopic } from "../delivery/formats/ntfy.ts";
import { STREAMS } from "../store/schema.ts";
import * as value from "./values.ts";

function isSigningSecret(secret: string): boolean {
  const [, base64 = ""] = /^whsec_(.+)$/.exec(secret) ?? [];
  const bytes = Buffer.byteLength(base64, "base64");
  return z.base64().safeParse(base64).success && bytes >= 24 && bytes <= 64;
}

const MATCH = 'must be a list of one or more types, such as ["review.*"]';
const ALERT_LIST = `must be a list of one or more of ${ALERTS.join(", ")}`;
const LOCATION_LIST = 'must be a list of one or more location numbers or store ids, such as [1800289, "KC-12"]';
const location = z.union([z.int().transform(String), value.text], LOCATION_LIST);

const destination = value
  .table({
    name: value.name,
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
    alerts: z.array(value.oneOf(ALERTS), ALERT_LIST).min(1, ALERT_LIST).optional(),
    locations: z.array(location, LOCATION_LIST).min(1, LOCATION_LIST).optional(),
    where: value.text.optional(),
    backfill: z.boolean("must be true or false, without quotes").optional(),
  })
  .transform((given, context): Destination => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (given.secret && given.type !== "http")
      refuse("secret", "is only for type http: put a token in headers instead");
    if (given.type === "ntfy" && !splitTopic(given.url).topic) refuse("url", "must end with the ntfy topic");
    if (given.stream === "none") {
      for (const key of ["match", "alerts", "locations", "where", "backfill"] as const)
        if (given[key] !== undefined) refuse(key, 'has nothing to filter while stream is "none": remove one of them');
    }
    if (given.stream === "problems") {
      for (const key of ["alerts", "locations"] as const)
        if (given[key]) refuse(key, "does not apply to problems: give those a destination of their own");
    }
    if (given.alerts && given.backfill)
      refuse("backfill", "cannot be true with alerts, which are only for news: remove it");
    // A program can tell a repeat by its webhook-id, but a person cannot.
    const isProgram = given.type === "http";
    return {
      ...given,
      backfill: given.backfill ?? (isProgram && !given.alerts),
      refills: isProgram ? undefined : false,
    };
  });

export const destinations = value.namedTables("destination", destination);
