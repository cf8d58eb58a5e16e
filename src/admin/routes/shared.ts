import { z } from "@hono/zod-openapi";
import { SOURCES, type Verb } from "../../db/schema.ts";
import { PROBLEM_TYPE } from "../../lib/http-server.ts";
import { documentedColumns } from "../../mirror/records/rows.ts";
import type { Shape } from "../../mirror/records/shape.ts";
import { SHAPES } from "../../mirror/resources/index.ts";

const problemSchema = z
  .object({ type: z.string(), title: z.string(), status: z.int(), detail: z.string() })
  .openapi("Problem");

export function json<Schema extends z.ZodType>(
  schema: Schema,
): { content: { "application/json": { schema: Schema } } } {
  return { content: { "application/json": { schema } } };
}

export const refusals = {
  default: { description: "What is wrong, and what to do", content: { [PROBLEM_TYPE]: { schema: problemSchema } } },
};

/** What a route answers: this schema, or a problem. */
export function answers<Schema extends z.ZodType>(description: string, schema: Schema) {
  return { 200: { description, ...json(schema) }, ...refusals };
}

const TIME = "must be an ISO 8601 date or time, such as 2026-07-15T09:00:00Z";
export const time = z.union([z.iso.datetime({ offset: true }), z.iso.date()], TIME);

export const locationName = z.string().min(1).max(200).describe("A location's number or store id");

export const limit = z.coerce.number().int().min(1).max(1000).default(100);
/** A page stops early at this size. */
export const MAX_PAGE_CHARACTERS = 2_000_000;

export const countAnswer = answers("How many were affected", z.object({ count: z.int() }));

// The schemas that the OpenAPI document gives for each kind of mirrored record, its row and its changes.

const RECORD = "As the provider's REST API gives it. Any field may be missing or null, and there may be others";

export interface Described {
  shape: Shape;
  record: z.ZodObject;
  row: z.ZodObject;
}

/** `problem.raised` becomes `ProblemRaised`. */
export function componentName(name: string): string {
  return name.replace(/(?:^|[._])(\w)/g, (_, initial: string) => initial.toUpperCase());
}

function describe(shape: Shape): Described {
  const name = componentName(shape.name);
  const record = z.looseObject(shape.knownFields).partial().openapi(`${name}Record`, { description: RECORD });
  const columns = Object.entries(documentedColumns(shape)).map(([key, { dataType, notNull }]) => {
    const value = dataType === "number" ? z.number() : z.string();
    return [key, notNull ? value : value.nullable()];
  });
  return { shape, record, row: z.object({ ...Object.fromEntries(columns), record }).openapi(`${name}Row`) };
}

export const RECORDS: readonly Described[] = SHAPES.map(describe);

/** What a change has both in `/v1/changes` and in a payload's `data`. */
export function changeFields(record: z.ZodObject, verb: Verb) {
  return {
    id: z.int(),
    resource_id: z.string(),
    location_id: z.string().nullable(),
    source: z.enum(SOURCES),
    record,
    previous: verb === "updated" ? record : z.null(),
  };
}
