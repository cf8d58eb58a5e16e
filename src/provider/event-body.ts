// What the provider's webhooks are known to hold, for the OpenAPI document. No event is checked against it.
import * as z from "zod";
import { code, fieldsOf, list, number, object, text, textSuchAs } from "./fields.ts";

const interaction = object({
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
    interaction,
    ...fieldsOf(code, "business_id location_id v4_business_id"),
    site: object({ id: code, name: text, url: text }),
    source: text,
    changed_fields: list(z.string()),
    ...fieldsOf(text, "platform connected_account_id reason failure_type"),
    ...fieldsOf(number, "total_reviews new_reviews_in_period average_rating previous_average_rating"),
  }).describe("Which fields it has depends on the event"),
});
