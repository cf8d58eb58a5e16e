// What a change's payload adds to the change, so that an app can say what happened without a mirror of its own.

import { eq } from "drizzle-orm";
import { given, prepared } from "../../db/queries.ts";
import type { ChangeRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type JsonObject, objectOf, parseJson } from "../../lib/json.ts";
import { payloadColumns } from "../../mirror/records/rows.ts";
import { SHAPES } from "../../mirror/resources/index.ts";
import { locationById } from "../../mirror/resources/locations.ts";

const KINDS = SHAPES.map((shape) => ({
  shape,
  blank: Object.fromEntries(Object.keys(payloadColumns(shape)).map((name) => [name, null])),
  stored: prepared((db) =>
    db
      .select(payloadColumns(shape))
      .from(shape.table)
      .where(eq(shape.id, given("id"))),
  ),
}));

/** The change's own record gives the columns. The mirror adds those that no record holds, such as a review's link. */
function rowAsOf(store: Store, { type, resource_id: id, location_id, changed_at, record }: ChangeRow): JsonObject {
  const [resource, verb] = type.split(".");
  const kind = KINDS.find(({ shape }) => shape.name === resource);
  if (!kind) return {};
  const { shape, blank, stored } = kind;
  const fields = objectOf(parseJson(record));
  return {
    ...(stored(store).get({ id }) ?? blank),
    ...("location_id" in blank && { location_id }),
    [shape.id.name]: id,
    ...(shape.schema.safeParse(fields).success && shape.columns(fields, id)),
    deleted_at: verb === "deleted" ? changed_at : null,
  };
}

export function locationAndRow(store: Store, change: ChangeRow): { location: JsonObject | null; row: JsonObject } {
  const { type, location_id: id } = change;
  const row = rowAsOf(store, change);
  if (id === null) return { location: null, row };
  const { name = null, store_id = null } = (type.startsWith("location.") ? row : locationById(store).get({ id })) ?? {};
  return { location: { id, name, store_id }, row };
}
