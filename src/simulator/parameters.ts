// Reads the parameters that several REST reads share, and refuses what the provider might.
import type { Context } from "hono";
import { locationIdOf } from "../provider/ids.ts";
import { parseJson } from "../support/json.ts";
import type { Account } from "./account.ts";
import type { Quirks } from "./quirks.ts";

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
