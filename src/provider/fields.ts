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
export function isoTimeOf(value: unknown): string | null {
  return typeof value === "string" ? new Date(value).toJSON() : null;
}

// What the provider's webhooks are known to hold, for the OpenAPI document. No event is checked against it.

const interactionFields = object({
  ...fieldsOf(text, "id type content author_name author_avatar date source title permalink category"),
  parent_id: text.describe("For a reply, the id of its review"),
  rating: number.describe("From 1 to 10, where a review's record has 1 to 5"),
});

export const EVENT_BODY = z.looseObject({
  event: z.string(),
  timestamp: text.describe("When the provider built the webhook. It cannot order two changes"),
  ...fieldsOf(code, "account_id agency_account_id location_id"),
  status: textSuchAs("success incomplete canceled"),
  ...fieldsOf(text, "live_link error_message"),
  data: object({
    interaction: interactionFields,
    ...fieldsOf(code, "business_id location_id v4_business_id"),
    site: object({ id: code, name: text, url: text }),
    source: text,
    changed_fields: list(z.string()),
    ...fieldsOf(text, "platform connected_account_id reason failure_type"),
    ...fieldsOf(number, "total_reviews new_reviews_in_period average_rating previous_average_rating"),
  }).describe("Which fields it has depends on the event"),
});
