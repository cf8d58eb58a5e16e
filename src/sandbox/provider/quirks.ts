import type { Context } from "hono";
import { parseJson } from "../../lib/json.ts";
import { locationIdOf } from "../../provider/ids.ts";
import type { Account } from "./account.ts";

/** What the provider's documents leave open. The service has to cope with every value. */
export interface Quirks {
  idsParameter: "ids" | "locationIds";
  /** The spelling that is accepted. With "ignored", any is, and reviews come in no useful order. */
  sortOrder: "either" | "array" | "bare" | "ignored";
  /** The HTTP status of a request refused for its wording or its page size. */
  refusal: "400" | "200";
  maxPageSize: number;
  oversizedPage: "clamped" | "refused";
  listsArchived: boolean;
  missingId: "omitted" | "null" | "error";
  rateHeaders: boolean;
  postLagMs: number;
  ignoredFilters: readonly ("ratingFilters" | "dates")[];
  /** The time zone of `startDate` and `endDate`, in hours east of UTC, and whether the last day is included. */
  dateFilter: { offsetHours: number; endInclusive: boolean };
  /** "inflated" is always 3 too many, and "erratic" is wrong by a new amount each time. */
  totalCount: "true" | "absent" | "inflated" | "erratic";
  /** Whether the review lists hold `responses`, as a read by id does. */
  nestsReplies: boolean;
  /** A review field that has a new value on every read, as a signed link does. */
  restlessField: string | null;
  /** How long a new review or location is missing from the lists and their totals. A read by id has it at once. */
  listLagMs: number;
  /** A location whose own reads answer 401, though the key is good. */
  refusedLocation: number | null;
}

export const USUAL_QUIRKS: Quirks = {
  idsParameter: "ids",
  sortOrder: "either",
  refusal: "400",
  maxPageSize: 100,
  oversizedPage: "clamped",
  listsArchived: false,
  missingId: "omitted",
  rateHeaders: true,
  postLagMs: 0,
  ignoredFilters: [],
  dateFilter: { offsetHours: 0, endInclusive: true },
  totalCount: "true",
  nestsReplies: false,
  restlessField: null,
  listLagMs: 0,
  refusedLocation: null,
};

// The functions below read the parameters that several REST reads share, and refuse a request as the quirks say.

export class Refused extends Error {
  constructor(
    readonly status: 400 | 401 | 404,
    message: string,
  ) {
    super(message);
  }
}

export const badRequest = (what: string): Refused => new Refused(400, `SY90006: ${what} is not valid`);

export function pageSize(quirks: Quirks, given: string | undefined, maximum = quirks.maxPageSize): number {
  const size = Number(given ?? 20);
  if (size > maximum && quirks.oversizedPage === "refused") throw badRequest("the page size");
  return Math.min(size, maximum);
}

export function locationIn(c: Context, account: Account, quirks: Quirks): number {
  const number = Number(locationIdOf(c.req.param("location")));
  if (!account.locations.has(number)) throw new Refused(404, "SY10038: No such location");
  if (number === quirks.refusedLocation) throw new Refused(401, "SY90001: Not authorized for this resource");
  return number;
}

export function byIds<T>(
  quirks: Quirks,
  parameter: string | undefined,
  find: (id: string) => T | undefined,
): (T | null)[] {
  const ids = parseJson(parameter ?? "");
  if (!Array.isArray(ids)) throw new Refused(400, "SY90001: ids are required");
  const found = ids.map((id) => find(id) ?? null);
  if (quirks.missingId === "error" && found.includes(null)) throw new Refused(404, "SY30036:Resource not found");
  return quirks.missingId === "null" ? found : found.filter(Boolean);
}
