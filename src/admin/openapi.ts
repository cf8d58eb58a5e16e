// The OpenAPI document: every payload that an `http` destination can get, and the routes that cannot describe themselves.
import { type OpenAPIHono, z } from "@hono/zod-openapi";
import { PROBLEM_TYPES, VERBS } from "../db/schema.ts";
import { questionSchema } from "../explain/schema.ts";
import { VERSION } from "../lib/version.ts";
import { payloadColumns } from "../mirror/records/rows.ts";
import { KNOWN_EVENT_NAMES } from "../provider/events.ts";
import { EVENT_BODY } from "../provider/fields.ts";
import { answers, changeFields, componentName, json, RECORDS, refusals } from "./routes/shared.ts";
import { statusSchema } from "./status/schema.ts";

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
  behind_since: z.string().nullable().describe("Null unless the mirror was behind. Then it is the time of its data"),
});
const REPORT_TYPE = /^report\./;

const location = z
  .object({ id: z.string(), name: z.string().nullable(), store_id: z.string().nullable() })
  .openapi("Shop", { description: "Its name and store id are null until the location is mirrored" });

const changes = RECORDS.flatMap(({ shape, record, row: whole }) => {
  const columns = Object.keys(payloadColumns(shape)).map((name) => [name, whole.shape[name]]);
  const row = z.object(Object.fromEntries(columns)).openapi(`${componentName(shape.name)}Columns`);
  return VERBS.map((verb) => {
    const type = `${shape.name}.${verb}`;
    const data = z.object({ ...changeFields(record, verb), location: z.union([location, z.null()]), row });
    return payload(type, `The mirror logged ${type}`, z.literal(type), data);
  });
});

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

const PAYLOADS = new Map([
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
const anyFixedPayload = z
  .discriminatedUnion("type", WITH_FIXED_TYPES.map(([, { schema }]) => schema) as [z.ZodObject, ...z.ZodObject[]])
  .describe("Every payload but ReportPayload and UnknownEventPayload, whose types are open-ended");

// The OpenAPI document. Most routes describe themselves; this adds those that cannot, and the payloads that we send.

type Registry = OpenAPIHono["openAPIRegistry"];

const DOCUMENT = "/v1/openapi.json";

export function addDocument(app: OpenAPIHono): void {
  const registry = app.openAPIRegistry;
  describeOtherRoutes(registry);
  describePayloads(registry);
  registry.registerComponent("securitySchemes", "token", {
    type: "http",
    scheme: "bearer",
    description: "The admin token. For a GET, admin.read_token will do",
  });
  registry.registerComponent("securitySchemes", "password", {
    type: "http",
    scheme: "basic",
    description: "For a browser: any user name, and either token as the password",
  });
  app.doc31(DOCUMENT, {
    openapi: "3.1.0",
    info: { title: "listingsd admin API", version: VERSION },
    security: [{ token: [] }],
  });
}

function textAnswer(description: string, type: string) {
  return { description, content: { [type]: { schema: z.string() } } };
}

/** The main thread answers the first two, and the others have no schema to check. */
function describeOtherRoutes(registry: Registry): void {
  registry.registerPath({
    method: "get",
    path: "/v1/status",
    summary: "Is it working?",
    responses: answers("The status", statusSchema),
  });
  registry.registerPath({
    method: "post",
    path: "/v1/reload",
    summary: "Take the edited settings. If they are wrong the answer is 409, and the old ones stay",
    responses: answers("The changed keys that need a restart", z.object({ needs_restart: z.array(z.string()) })),
  });
  registry.registerPath({
    method: "get",
    path: DOCUMENT,
    summary: "This document",
    responses: answers("OpenAPI 3.1", z.looseObject({ openapi: z.string() })),
  });
  registry.registerPath({
    method: "get",
    path: "/metrics",
    summary: "The figures of the status, for Prometheus",
    responses: { 200: textAnswer("Prometheus's text format", "text/plain"), ...refusals },
  });
  registry.registerPath({
    method: "get",
    path: "/",
    summary: "The page about the shops or, given one of the parameters, about one shop, the service or a record",
    security: [{ token: [] }, { password: [] }],
    request: {
      query: z.object({
        ...questionSchema.shape,
        shop: z.string().optional().describe("A location's number or store id"),
        page: z.literal("service").optional(),
      }),
    },
    responses: {
      200: textAnswer("A page for people", "text/html"),
      default: textAnswer("A page that says what is wrong, and what to do", "text/html"),
    },
  });
}

function describePayloads(registry: Registry): void {
  const parameters = [
    { name: "webhook-id", required: true, description: "The same for each attempt at one delivery" },
    { name: "webhook-timestamp", required: true, description: "When this attempt was made, in Unix seconds" },
    { name: "webhook-signature", description: "As Standard Webhooks defines it. Sent if the destination has a secret" },
  ].map(
    (header) =>
      registry.registerComponent("parameters", header.name, { ...header, in: "header", schema: { type: "string" } })
        .ref,
  );
  const responses = {
    "2XX": { description: "Delivered" },
    410: { description: "Disables the destination, which keeps its queue" },
    default: { description: "It is sent again later" },
  };
  registry.register("Payload", anyFixedPayload);
  for (const [path, { summary, schema }] of PAYLOADS) {
    const request = { body: { required: true, ...json(schema) } };
    registry.registerWebhook({ method: "post", path, summary, security: [], parameters, request, responses });
  }
}
