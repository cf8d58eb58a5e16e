// For the schemas of records. Each names only the fields that listingsd reads, and every enum is open.
import * as z from "zod";

export const text = z.string().nullish();
export const code = z.union([z.string(), z.number()]).nullish();
export const flag = z.boolean().nullish();
export const number = z.number().nullish();

/** A provider's time as ISO 8601 UTC, or null if it is not a time. */
export function timeOf(value: unknown): string | null {
  return typeof value === "string" ? new Date(value).toJSON() : null;
}
