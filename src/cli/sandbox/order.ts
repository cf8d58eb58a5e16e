// What `trigger` was asked for, checked as far as it can be without the account.
import * as z from "zod";
import { CHANGE_TYPES } from "../../resources/index.ts";
import type { Verb } from "../../store/schema.ts";
import { OperatorError } from "../../support/errors.ts";
import { type JsonObject, parseJson } from "../../support/json.ts";
import { EDITS, type Edits } from "./edits.ts";

export const request = z.object({ type: z.string(), location: z.string().optional(), set: z.array(z.string()) });

export interface Order {
  type: string;
  edits: Edits;
  verb: Verb;
  location: string | undefined;
  fields: JsonObject | undefined;
}

const RULES: Record<string, [z.ZodType, string]> = {
  rating: [z.int().min(1).max(5).nullable(), "a whole number from 1 to 5, or null"],
  date: [z.union([z.iso.datetime({ offset: true }), z.iso.date()]), "a time such as 2026-07-15T09:00:00Z"],
  number: [z.number().nullable(), "a number"],
  boolean: [z.boolean().nullable(), "true or false"],
  list: [z.array(z.unknown()).nullable(), "a JSON list"],
};

/** Text needs no quotes, so a value is read by the type that its field has. */
function valueFor(field: string, example: unknown, text: string): unknown {
  const isText = typeof example === "string" || (example === null && !text.startsWith("{"));
  const json = isText && text !== "null" ? text : parseJson(text);
  const kind = Array.isArray(example) ? "list" : typeof example;
  const [rule, wanted] = RULES[field] ?? RULES[kind] ?? [z.json(), "text or valid JSON"];
  if (!rule.safeParse(json).success) throw new OperatorError(`${field} cannot be "${text}": give ${wanted}`);
  return json;
}

function fieldIn(assignment: string, type: string, fields: JsonObject): [string, unknown] {
  const [, field, text = ""] = /^([^=]+)=(.*)$/s.exec(assignment) ?? [];
  if (field === undefined) throw new OperatorError(`--set ${assignment} is not FIELD=VALUE: write it as rating=1`);
  if (Object.hasOwn(fields, field)) return [field, valueFor(field, fields[field], text)];
  const choices = Object.keys(fields).join(", ");
  throw new OperatorError(
    `${type} has no field "${field}" to set: ${choices ? `choose from ${choices}` : "leave out --set"}`,
  );
}

export function orderOf({ type, location, set }: z.infer<typeof request>): Order {
  const [resource = "", verb] = type.split(".") as [string, Verb];
  const edits = EDITS[resource];
  if (!edits || !CHANGE_TYPES.includes(type))
    throw new OperatorError(`"${type}" is no type of change: \`listingsd trigger\` lists them`);
  const fields = set.map((assignment) => fieldIn(assignment, type, verb === "deleted" ? {} : edits.fields));
  return { type, edits, verb, location, fields: fields.length > 0 ? Object.fromEntries(fields) : undefined };
}
