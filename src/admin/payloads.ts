// Every payload that an `http` destination can get, for the OpenAPI document's `webhooks`.
import { z } from "@hono/zod-openapi";
import { EVENT_BODY } from "../provider/event-body.ts";
import { KNOWN_EVENT_NAMES } from "../provider/events.ts";
import { PROBLEM_TYPES, VERBS } from "../store/schema.ts";
import { changeFields, componentName, RECORDS } from "./records.ts";

interface Payload {
  summary: string;
  schema: z.ZodObject;
}

/** Under its key in `webhooks`, which also names its schema. */
function payload(name: string, summary: string, type: z.ZodType, data: z.ZodType): [string, Payload] {
  const schema = z
    .object({ type, timestamp: z.iso.datetime(), instance: z.string().describe("Which listingsd sent it"), data })
    .openapi(`${componentName(name)}Payload`);
  return [name, { summary, schema }];
}

const eventWith = (body: z.ZodType): z.ZodType => z.object({ id: z.int(), location_id: z.string().nullable(), body });
const problem = z.object({ code: z.string(), problem: z.string(), remedy: z.string() });
const report = z.object({
  title: z.string(),
  columns: z.array(z.string()),
  rows: z.array(z.record(z.string(), z.union([z.string(), z.number(), z.null()]))),
});
const REPORT_TYPE = /^report\./;

const changes = RECORDS.flatMap(({ shape, record }) =>
  VERBS.map((verb) => {
    const type = `${shape.name}.${verb}`;
    return payload(type, `The mirror logged ${type}`, z.literal(type), z.object(changeFields(record, verb)));
  }),
);

const WITH_FIXED_TYPES = [
  ...changes,
  payload("event", "A webhook from the provider, as received", z.enum(KNOWN_EVENT_NAMES), eventWith(EVENT_BODY)),
  payload(
    "malformed",
    "A signed request from the provider that was not an object with an `event` string",
    z.literal("malformed"),
    eventWith(z.unknown().describe("The JSON as sent, or null if it was not JSON")),
  ),
  ...PROBLEM_TYPES.map((type) => payload(type, `The service noted ${type}`, z.literal(type), problem)),
  payload("test", "Sent by `listingsd check --send`", z.literal("test"), z.object({})),
];

const fixedTypes = WITH_FIXED_TYPES.flatMap(([name]) => (name === "event" ? KNOWN_EVENT_NAMES : name));
const unknownType = z.string().openapi({ not: { anyOf: [{ enum: fixedTypes }, { pattern: REPORT_TYPE.source }] } });

export const PAYLOADS = new Map([
  ...WITH_FIXED_TYPES,
  payload("report", "A report's rows. Its type is report.<name>", z.string().regex(REPORT_TYPE), report),
  payload(
    "unknown_event",
    "A webhook that listingsd does not act on. Its type is the provider's name for it",
    unknownType,
    eventWith(z.looseObject({ event: z.string() })),
  ),
]);

/** The other two stay out, since one member whose `type` is any string would keep TypeScript from narrowing the rest. */
export const anyFixedPayload = z
  .discriminatedUnion("type", WITH_FIXED_TYPES.map(([, { schema }]) => schema) as [z.ZodObject, ...z.ZodObject[]])
  .describe("Every payload but ReportPayload and UnknownEventPayload, whose types are open-ended");
