// Looks at answers as they came. The mirror's own parsers would smooth over the differences that the probe is after.

import { isDeepStrictEqual } from "node:util";
import { type JsonObject, objectOf, textOf } from "../../../lib/json.ts";
import { CONFIRMED, differs, unclear, type Verdict } from "./assumptions.ts";
import type { Failure, Reading } from "./reader.ts";

export const FULL_PAGE = 100;
export const SMALL_PAGE = 20;

export interface Page {
  nodes: JsonObject[];
  cursors: (string | null)[];
  more: boolean;
  total: number | null;
  isList: boolean;
}

export function recordsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.map(objectOf) : [];
}

export function pageOf(data: unknown): Page {
  const { edges, pageInfo, totalCount } = objectOf(data);
  return {
    nodes: recordsIn(edges).map(({ node }) => objectOf(node)),
    cursors: recordsIn(edges).map(({ cursor }) => textOf(cursor)),
    more: objectOf(pageInfo).hasNextPage === true,
    total: typeof totalCount === "number" ? totalCount : null,
    isList: Array.isArray(edges),
  };
}

/** A refusal tells against the assumption. An outage or a missing permission tells nothing. */
export function judgeFailure({ isRefusal, summary }: Failure): Verdict {
  return isRefusal ? differs(`refused with ${summary}`) : unclear(`the read failed with ${summary}`);
}

export function judgeAccepted({ failure }: Reading): Verdict {
  return failure ? judgeFailure(failure) : CONFIRMED;
}

/** Judges the answer to a request for a full page. */
export function judgePageSize({ data, failure }: Reading): Verdict {
  if (failure) return judgeFailure(failure);
  const { nodes, more } = pageOf(data);
  if (nodes.length >= FULL_PAGE) return CONFIRMED;
  return more ? differs(`cut to ${nodes.length}`) : unclear("the size was accepted, but there are too few to fill it");
}

export function judgeEach(records: JsonObject[], holds: (record: JsonObject) => boolean): Verdict {
  if (records.length === 0) return unclear("there are none to look at");
  return records.every(holds) ? CONFIRMED : differs("not for all of them");
}

/** The fields that two reads of the same records both have, with other values. Null if no record is in both. */
export function changedFields(first: JsonObject[], second: JsonObject[]): string[] | null {
  const pairs = first.flatMap((one) => second.filter(({ id }) => id === one.id).map((other) => ({ one, other })));
  const fields = pairs.flatMap(({ one, other }) =>
    Object.keys(one).filter((field) => field in other && !isDeepStrictEqual(one[field], other[field])),
  );
  return pairs.length === 0 ? null : [...new Set(fields)];
}

export function judgeFields(changed: string[] | null): Verdict {
  if (!changed) return unclear("no record came back from both reads");
  // A key that does not look like a field's name may be somebody's data.
  const names = changed.map((field) => (/^[a-z][a-zA-Z_]{0,39}$/.test(field) ? field : "a field with an odd name"));
  return names.length === 0 ? CONFIRMED : differs(`other values in ${names.slice(0, 10).join(", ")}`);
}

/** NaN if there is no date, which every comparison then passes over. */
export function timeOf({ date }: JsonObject): number {
  return Date.parse(textOf(date) ?? "");
}

export function judgeDescending(times: number[]): Verdict {
  const known = times.filter(Number.isFinite);
  const rises = known.filter((time, index) => time > (known[index - 1] ?? time)).length;
  if (rises > 0) return differs(`${rises} of ${known.length} dates are out of order`);
  // Fewer than this come in order by chance too often.
  return new Set(known).size >= 5 ? CONFIRMED : unclear("there are too few dates to compare");
}
