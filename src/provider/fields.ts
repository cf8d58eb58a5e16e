// For the schemas of records. The provider promises no field, so each may be missing or null, and every enum is open.
import * as z from "zod";

export const text = z.string().nullish();
export const code = z.union([z.string(), z.number()]).nullish();
export const flag = z.boolean().nullish();
export const number = z.number().nullish();
export const list = <Item extends z.ZodType>(item: Item) => z.array(item).nullish();
export const object = <Fields extends z.ZodRawShape>(fields: Fields) => z.looseObject(fields).nullish();

/** Text, with the values that the provider is known to use. */
export function textSuchAs(values: string): typeof text {
  return text.describe(`Such as ${values.split(" ").join(", ")}`);
}

/** Many fields of one type, from their names with spaces between. */
export function fieldsOf(type: z.ZodType, names: string): z.ZodRawShape {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, type]));
}

/** A provider's time as ISO 8601 UTC, or null if it is not a time. */
export function timeOf(value: unknown): string | null {
  return typeof value === "string" ? new Date(value).toJSON() : null;
}
