// The OpenAPI document. Most routes describe themselves; this adds those that cannot, and the payloads that we send.
import { type OpenAPIHono, z } from "@hono/zod-openapi";
import { questionSchema } from "../story/schema.ts";
import { VERSION } from "../support/version.ts";
import { answers, json, refusals } from "./http.ts";
import { anyFixedPayload, PAYLOADS } from "./payloads.ts";
import { statusSchema } from "./status/schema.ts";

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
    summary: "The status page or, given one of the parameters, a story",
    security: [{ token: [] }, { password: [] }],
    request: { query: questionSchema },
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
