// The provider's ways of paging a list, with checks that no page was cut short.

import { type JsonObject, objectOf, textOf } from "../lib/json.ts";
import { ProviderError } from "./failures.ts";

/** Where a walk stands. It is plain JSON, so that it can be stored and resumed. */
export interface Position {
  pages: number;
  seen: number;
  total: number | null;
  cursor?: string;
  /** An earlier cursor, renewed after pages 1, 2, 4, 8 and so on. Meeting it again reveals a loop of any length. */
  landmark?: string;
  /** Offset pages are numbered by their size, so it must not change on the way. */
  size?: number;
  /** Offset pages changed their total on the way, or ended short of it, so a record may have slipped past. */
  hasGaps?: boolean;
}

export const START: Position = { pages: 0, seen: 0, total: null };

export interface Slice {
  items: unknown[];
  position: Position;
  more: boolean;
}

/** How an endpoint's pages are asked for, and taken apart. */
export interface Paging {
  query(from: Position, size: number | undefined): Record<string, string | number | undefined>;
  slice(data: unknown, from: Position, size: number | undefined): Slice;
}

export const BY_CURSOR: Paging = { query: ({ cursor }, first) => ({ first, after: cursor }), slice: cursorPage };
export const BY_OFFSET: Paging = {
  query: (from, size) => ({ page: from.pages + 1, perPage: from.size ?? size }),
  slice: offsetPage,
};

/** For an answer that holds the whole list. */
export function unpaged(listOf: (data: unknown) => unknown = (data) => data): Paging {
  return {
    query: () => ({}),
    slice(data) {
      const items = listIn(listOf(data));
      return { items, position: advance(START, items, null, false), more: false };
    },
  };
}

function broken(reason: string): ProviderError {
  return new ProviderError("unusable", `incomplete answer: ${reason}`);
}

function countOf(value: unknown): number | null {
  return typeof value === "number" ? value : null;
}

function listIn(value: unknown, total: number | null = null): unknown[] {
  if (value === null && total === 0) return [];
  if (!Array.isArray(value)) throw broken("the list is missing");
  return value;
}

function advance(from: Position, items: unknown[], total: number | null, more: boolean): Position {
  if (items.length === 0 && (more || from.seen < (total ?? 0))) throw broken("an empty page, with more promised");
  return { ...from, pages: from.pages + 1, seen: from.seen + items.length, total };
}

function cursorPage(data: unknown, from: Position): Slice {
  const connection: JsonObject = objectOf(data);
  const { hasNextPage: more, endCursor, total: pageTotal } = objectOf(connection.pageInfo);
  const total = countOf(connection.totalCount ?? pageTotal);
  const edges = listIn(connection.edges, total).map(objectOf);
  if (typeof more !== "boolean") throw broken("it does not say whether more pages follow");
  const items = edges.map((edge) => edge.node ?? {});
  const position = advance(from, items, total, more);
  if (!more) return { items, position, more };

  const cursor = textOf(endCursor) || textOf(edges.at(-1)?.cursor);
  if (!cursor) throw broken("more pages are promised, with no cursor");
  if (cursor === from.cursor || cursor === from.landmark) throw broken("the cursor repeats");
  const landmark = Number.isInteger(Math.log2(position.pages)) ? cursor : from.landmark;
  return { items, position: { ...position, cursor, landmark }, more };
}

function offsetPage(data: unknown, from: Position, size: number | undefined): Slice {
  const { hasNextPage, totalPages, totalRecords } = objectOf(objectOf(data).pageInfo);
  const items = listIn(objectOf(data).records, countOf(totalRecords)).map((item) => item ?? {});
  if (typeof totalPages !== "number") throw broken("it does not say how many pages there are");
  const more = hasNextPage === true || from.pages + 1 < totalPages;
  if (more && from.pages >= totalPages) throw broken("more pages are promised than the total allows");
  const position = advance(from, items, countOf(totalRecords), more);
  const hasShifted = from.pages > 0 && position.total !== from.total;
  const endsShort = !more && position.seen < (position.total ?? 0);
  return { items, position: { size, ...position, hasGaps: from.hasGaps || hasShifted || endsShort }, more };
}

/** Even an empty list takes a request. */
export function pagesFor(records: number, pageSize: number): number {
  return Math.max(1, Math.ceil(records / pageSize));
}
