import * as z from "zod";
import { type JsonObject, nestsTooDeeply, objectOf } from "../support/json.ts";
import { locationIdOf, opaqueIdOf, siteIdOf } from "./ids.ts";

// Each schema names only the fields that listingsd reads. Enums are open, and a record is stored as it came.
const text = z.string().nullish();
const code = z.union([z.string(), z.number()]).nullish();
const flag = z.boolean().nullish();
const number = z.number().nullish();

const location = z.looseObject({ name: text, storeId: code, city: text, stateIso: text, phone: code, archived: flag });

const listing = z.looseObject({
  site: z.looseObject({ name: text }),
  syncStatus: text,
  syncIssue: text,
  displayStatus: text,
  listingUrl: text,
  actionRequired: flag,
});

const review = z.looseObject({
  source: text,
  authorName: text,
  content: text,
  permalink: text,
  rating: number,
  date: text,
  responded: flag,
  responseCount: number,
  totalResponses: number,
  responses: z.array(z.unknown()).nullish(),
});

const reply = z.looseObject({ content: text, authorName: text, date: text });

const post = z.looseObject({ name: text, status: text, type: text, locationIds: z.array(code).nullish() });

const account = z.looseObject({
  status: text,
  connectedAccountType: text,
  email: text,
  connectivityIssue: z.union([z.string(), z.looseObject({ issue: text })]).nullish(),
});

const stats = z.looseObject({ stats: z.array(z.looseObject({ name: z.string(), value: number })) });

export type Location = z.infer<typeof location>;
export type Listing = z.infer<typeof listing>;
export type Review = z.infer<typeof review>;
export type Reply = z.infer<typeof reply>;
export type Post = z.infer<typeof post>;
export type Account = z.infer<typeof account>;
export type Stats = z.infer<typeof stats>;

export interface Parsed<R> {
  records: { id: string; record: R }[];
  /** Records that were there but made no sense. They still count as seen. */
  unreadable: { id: string | null; reason: string }[];
}

export type Parser<R> = (items: readonly unknown[]) => Parsed<R>;

function faultIn(schema: z.ZodType, item: unknown): string | null {
  if (nestsTooDeeply(item)) return "it is nested too deeply";
  const issue = schema.safeParse(item).error?.issues[0];
  return issue ? `${issue.path.join(".")}: ${issue.message}` : null;
}

function parser<R>(schema: z.ZodType<R>, idOf: (item: JsonObject) => string | null): Parser<R> {
  return (items) => {
    const parsed: Parsed<R> = { records: [], unreadable: [] };
    for (const item of items) {
      // A read by id may hold a null in the place of an id that it does not know.
      if (item === null) continue;
      const id = idOf(objectOf(item));
      const reason = id === null ? "it has no usable id" : faultIn(schema, item);
      if (reason !== null) parsed.unreadable.push({ id, reason });
      else if (id !== null) parsed.records.push({ id, record: item as R });
    }
    return parsed;
  };
}

export const parseLocations = parser(location, (item) => locationIdOf(item.databaseId) ?? locationIdOf(item.id));
/** A listing does not name its location, so the ids here are those of the sites. */
export const parseListings = parser(listing, ({ site }) => siteIdOf(objectOf(site).databaseId ?? objectOf(site).id));
export const parseReviews = parser(review, (item) => opaqueIdOf(item.id));
export const parseReplies = parser(reply, (item) => opaqueIdOf(item.id));
export const parsePosts = parser(post, (item) => opaqueIdOf(item.id));
export const parseAccounts = parser(account, (item) => opaqueIdOf(item.connectedAccountId));

export function parseStats(locationId: string, overview: unknown): Parsed<Stats> {
  return parser(stats, () => locationId)([overview]);
}

/** How many replies the review says it has, or null if it does not say. */
export function replyCountOf(record: Review): number | null {
  return record.responseCount ?? record.totalResponses ?? record.responses?.length ?? null;
}

/** A provider's time as ISO 8601 UTC, or null if it is not a time. */
export function timeOf(value: unknown): string | null {
  return typeof value === "string" ? new Date(value).toJSON() : null;
}
