import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import { and, eq, gte, inArray, isNotNull, sql } from "drizzle-orm";
import { deliveryById, scan } from "../../db/logs.ts";
import { type DeliveryRow, type DestinationRow, deliveries, destinations, tellings } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { destinationRow, renew, resume } from "../../delivery/destination-state.ts";
import { contentOf } from "../../delivery/sending/contents.ts";
import { hurry, replay } from "../../delivery/sending/queue.ts";
import { waitingFor } from "../../delivery/sending/waiting.ts";
import { Refusal } from "../../lib/errors.ts";
import { shellWord } from "../../lib/text.ts";
import { countAnswer, json, time } from "./shared.ts";

const byName = { params: z.object({ name: z.string() }) };

export function addDeliveryRoutes(app: OpenAPIHono, store: Store, stopping: AbortSignal): void {
  const deliveryOf = (id: number): DeliveryRow | undefined => deliveryById(store).get({ id });

  function configured(name: string): DestinationRow {
    const row = destinationRow(store, name);
    if (row?.cursor == null) throw new Refusal(404, `no destination in the settings is named "${name}"`);
    return row;
  }

  function sendNow(name: string): number {
    store.write(() => {
      hurry(store, name);
      resume(store, name);
    });
    return waitingFor(store, name);
  }

  const replayOne = createRoute({
    method: "post",
    path: "/v1/deliveries/{id}/replay",
    summary: "Send one finished delivery again, under the same webhook-id",
    request: { params: z.object({ id: z.coerce.number("must be a number that `listingsd deliveries` shows").int() }) },
    responses: countAnswer,
  });
  app.openapi(replayOne, (c) => {
    const { id } = c.req.valid("param");
    const delivery = deliveryOf(id);
    if (!delivery) throw new Refusal(404, `there is no delivery ${id}: \`listingsd deliveries\` lists them`);
    const { status, destination } = delivery;
    configured(destination);
    if (status === "pending")
      throw new Refusal(
        409,
        `it is still waiting: \`listingsd retry destination ${shellWord(destination)}\` sends it now`,
      );
    if (!contentOf(store, delivery)) throw new Refusal(410, "retention or `forget` has removed what it sent");
    store.write(() => replay(store, delivery));
    return c.json({ count: 1 }, 200);
  });

  const replayDead = createRoute({
    method: "post",
    path: "/v1/deliveries/replay",
    summary: "Send again every delivery that died since a time",
    request: { body: { required: true, ...json(z.strictObject({ since: time, destination: z.string().optional() })) } },
    responses: countAnswer,
  });
  app.openapi(replayDead, async (c) => {
    const { since, destination } = c.req.valid("json");
    const inSettings = store.db
      .select({ name: destinations.name })
      .from(destinations)
      .where(isNotNull(destinations.cursor));
    const where = and(
      eq(deliveries.status, "dead"),
      // An alert that has been sent again by itself needs no replay.
      sql`NOT EXISTS (SELECT 1 FROM ${tellings} WHERE ${deliveries.stream} = 'alerts' AND ${tellings.alert_id} = ${deliveries.row_id} AND ${tellings.destination} = ${deliveries.destination} AND ${tellings.delivery_id} > ${deliveries.id})`,
      gte(deliveries.finished_at, new Date(since).toISOString()),
      destination
        ? eq(deliveries.destination, configured(destination).name)
        : inArray(deliveries.destination, inSettings),
    );
    const head = store.head("deliveries");
    let count = 0;
    for (let after = 0; after < head; ) {
      const ids = await scan({ store, stopping }, { log: "deliveries", where, range: [after, head], limit: 500 });
      const replayAll = (): void => {
        for (const delivery of ids.flatMap((id) => deliveryOf(id) ?? [])) replay(store, delivery);
      };
      store.write(replayAll);
      count += ids.length;
      after = ids.at(-1) ?? head;
    }
    return c.json({ count }, 200);
  });

  const retry = createRoute({
    method: "post",
    path: "/v1/destinations/{name}/retry",
    summary: "Send what is waiting for a destination now",
    request: byName,
    responses: countAnswer,
  });
  app.openapi(retry, (c) => {
    const { name, disabled } = configured(c.req.valid("param").name);
    if (disabled)
      throw new Refusal(409, `it is disabled: \`listingsd retry destination ${shellWord(name)} --enable\` enables it`);
    return c.json({ count: sendNow(name) }, 200);
  });

  const enable = createRoute({
    method: "post",
    path: "/v1/destinations/{name}/enable",
    summary: "Enable a disabled destination, and send its queue",
    request: byName,
    responses: countAnswer,
  });
  app.openapi(enable, (c) => {
    const { name } = configured(c.req.valid("param").name);
    store.write(() => renew(store, name));
    return c.json({ count: sendNow(name) }, 200);
  });
}
