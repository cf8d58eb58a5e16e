import { setImmediate as giveWay } from "node:timers/promises";
import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import { dismissAlert, reopenAlert } from "../../alerts/dismissal.ts";
import { ALERT_NAMES } from "../../alerts/kinds/index.ts";
import { listOpen } from "../../alerts/open.ts";
import { fatesAtTakers } from "../../explain/alert-fates.ts";
import type { Sources } from "../../explain/entries.ts";
import { locationIdFor } from "../../explain/find.ts";
import { fateSchema } from "../../explain/schema.ts";
import { published } from "../../explain/verdicts.ts";
import { behindInWords } from "../../messages/behind.ts";
import { answers, countAnswer, locationName } from "./shared.ts";

const text = z.string().nullable();

const alertSchema = z
  .object({
    id: z.int(),
    kind: z.string().describe(`One of ${ALERT_NAMES.join(", ")}`),
    resource_id: z.string(),
    location_id: text.describe("Null if it touches no known location"),
    location_name: text,
    store_id: text,
    city: text,
    what: z.string(),
    url: z.string(),
    opened_at: z.string(),
    days: z.int(),
    shops: z.array(z.string()).describe("Its `location_id`, if it has one"),
    destinations: z.array(fateSchema).describe("Those that have been told, and then those that are still owed it"),
  })
  .openapi("Alert");

export type ListedAlert = z.infer<typeof alertSchema>;

const NO_ID = "must be an alert's number, as `listingsd alerts` gives it";

const ACTIONS = {
  dismiss: { summary: "Close an alert for everyone, until it gets worse or comes back", act: dismissAlert },
  reopen: { summary: "Open a dismissed alert again", act: reopenAlert },
};

export function addAlertRoutes(app: OpenAPIHono, sources: Sources): void {
  const { store, stopping } = sources;
  const route = createRoute({
    method: "get",
    path: "/v1/alerts",
    summary: "List the open alerts, newest first, and who has been told of each",
    request: { query: z.strictObject({ location: locationName.optional() }) },
    responses: answers(
      "All that are open",
      z.object({
        data: z.array(alertSchema),
        behind: z
          .string()
          .nullable()
          .describe("While the mirror is behind, a sentence that says how old its data is and why"),
      }),
    ),
  });
  app.openapi(route, async (c) => {
    const data: ListedAlert[] = [];
    for (const alert of listOpen(store, { location: locationIdFor(store, c.req.valid("query").location) })) {
      stopping.throwIfAborted();
      data.push({
        ...alert,
        shops: alert.location_id ? [alert.location_id] : [],
        destinations: fatesAtTakers(sources, alert.id).map(published),
      });
      await giveWay();
    }
    const behind = sources.freshness.behind();
    return c.json({ data, behind: behind && behindInWords(behind, store.stamp(), "UTC") }, 200);
  });

  for (const [verb, { summary, act }] of Object.entries(ACTIONS)) {
    const request = { params: z.object({ id: z.coerce.number(NO_ID).int(NO_ID).positive(NO_ID) }) };
    const action = createRoute({
      method: "post",
      path: `/v1/alerts/{id}/${verb}`,
      summary,
      request,
      responses: countAnswer,
    });
    app.openapi(action, (c) => c.json({ count: store.write(() => act(store, c.req.valid("param").id, "admin")) }, 200));
  }
}
