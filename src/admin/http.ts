import { z } from "@hono/zod-openapi";
import { PROBLEM_TYPE } from "../support/problem-response.ts";

const problemSchema = z
  .object({ type: z.string(), title: z.string(), status: z.int(), detail: z.string() })
  .openapi("Problem");

/** Thrown by a handler to answer with an error. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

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

export const locationNumber = z.string().regex(/^\d{1,20}$/, "must be a location's number");

export const limit = z.coerce.number().int().min(1).max(1000).default(100);
/** A page stops early at this size. */
export const MAX_PAGE_CHARACTERS = 2_000_000;

export const counted = answers("How many were affected", z.object({ count: z.int() }));
