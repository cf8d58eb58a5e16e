// The mirror over HTTP: a list and a look-up for each of its tables.
import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import { getTableName } from "drizzle-orm";
import type { Store } from "../../db/store.ts";
import { locationIdFor } from "../../explain/find.ts";
import { Refusal } from "../../lib/errors.ts";
import type { JsonObject } from "../../lib/json.ts";
import { liveRows, positionOf, rowById } from "../../mirror/records/rows.ts";
import type { Shape } from "../../mirror/records/shape.ts";
import { answers, type Described, limit, locationName, MAX_PAGE_CHARACTERS, RECORDS } from "./shared.ts";

const anywhere = z.strictObject({
  after: z.string().max(1000).optional().describe("The `next` of the page before. Leave it out to start"),
  limit,
});
const atLocation = anywhere.extend({ location: locationName.optional() });
type Query = z.infer<typeof atLocation>;

const pathOf = ({ table }: Shape): string => `/v1/${getTableName(table)}`;

export function addRecordRoutes(app: OpenAPIHono, store: Store): void {
  for (const described of RECORDS) {
    addList(app, store, described);
    addLookUp(app, store, described);
  }
}

function addList(app: OpenAPIHono, store: Store, { shape, row }: Described): void {
  const page = z.object({
    data: z.array(row),
    next: z.string().describe("Pass it as `after`"),
    changes_after: z.int().describe("Follow /v1/changes from the first page's, to miss no change"),
  });
  const route = createRoute({
    method: "get",
    path: pathOf(shape),
    summary: `List the live rows of ${getTableName(shape.table)}`,
    request: { query: shape.location ? atLocation : anywhere },
    responses: answers("Empty data is the end", page),
  });
  app.openapi(route, (c) => c.json(pageOf(store, shape, c.req.valid("query")), 200));
}

function addLookUp(app: OpenAPIHono, store: Store, { shape, row }: Described): void {
  const route = createRoute({
    method: "get",
    path: `${pathOf(shape)}/{id}`,
    summary: `Get one row of ${getTableName(shape.table)}, even a deleted one`,
    request: { params: z.object({ id: z.string().describe("A change's `resource_id`, percent-encoded") }) },
    responses: answers("The row", row),
  });
  app.openapi(route, (c) => {
    const found = rowById(store.db, shape, c.req.valid("param").id);
    if (!found) throw new Refusal(404, `the mirror has no ${shape.name} with that id: ${pathOf(shape)} lists them`);
    return c.json(found, 200);
  });
}

function pageOf(store: Store, shape: Shape, { after = cursorAt(shape, ""), limit, location }: Query) {
  // Taken before the rows, so that any change which they lack comes after it.
  const changes_after = store.head("changes");
  const search = { after: positionIn(store, shape, after), limit, location: locationIdFor(store, location) };
  const data = withinPageSize(liveRows(store.db, shape, search));
  const last = data.at(-1);
  return { data, next: last ? cursorAt(shape, String(last[shape.id.name])) : after, changes_after };
}

/** The row that crosses the limit is kept, so that no row is too large to be listed. */
function withinPageSize(rows: JsonObject[]): JsonObject[] {
  let size = 0;
  for (const [index, row] of rows.entries()) {
    size += JSON.stringify(row).length;
    if (size >= MAX_PAGE_CHARACTERS) return rows.slice(0, index + 1);
  }
  return rows;
}

/** A cursor names its kind of record and the last row given. An empty id is the start of the table. */
function cursorAt({ name }: Shape, id: string): string {
  return Buffer.from(`${name} ${id}`).toString("base64url");
}

function positionIn(store: Store, shape: Shape, cursor: string): number {
  const id = Buffer.from(cursor, "base64url")
    .toString()
    .slice(shape.name.length + 1);
  if (cursor !== cursorAt(shape, id))
    throw new Refusal(400, `after: must be the \`next\` of a page of ${pathOf(shape)}, or be left out to start`);
  const position = id === "" ? 0 : positionOf(store.db, shape, id);
  if (position === undefined)
    throw new Refusal(410, "after names a row that this database lacks, as after a restore: start again without it");
  return position;
}
