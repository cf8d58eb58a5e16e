// The schemas that the OpenAPI document gives for each kind of mirrored record, its row and its changes.
import { z } from "@hono/zod-openapi";
import type { Shape } from "../mirror/shape.ts";
import { documentedColumns } from "../mirror/state.ts";
import { SHAPES } from "../resources/index.ts";
import { SOURCES, type Verb } from "../store/schema.ts";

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
