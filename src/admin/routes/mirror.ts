import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import type { Store } from "../../db/store.ts";
import { locationIdFor } from "../../explain/find.ts";
import { Refusal } from "../../lib/errors.ts";
import { FAMILIES, RESOURCES, SWEEP_NAMES } from "../../mirror/resources/index.ts";
import { reconcileLocation, standingOf } from "../../mirror/resources/locations.ts";
import type { Sweep } from "../../mirror/sync/resource.ts";
import { loadSweeps } from "../../mirror/sync/sweep-state.ts";
import { KEY_MISSING, type Sync } from "../../mirror/sync/sync.ts";
import { answers, countAnswer, json, locationName } from "./shared.ts";

const reconcileRequest = z
  .strictObject({
    family: z.enum(FAMILIES).optional(),
    location: locationName.optional(),
  })
  .refine(({ family, location }) => !family || !location, "give a family or a location, not both");
const reconcileAnswer = z.object({ sweeps: z.array(z.enum(SWEEP_NAMES)), location: z.string().nullable() });
export type Reconciling = z.infer<typeof reconcileAnswer>;

export function addMirrorRoutes(app: OpenAPIHono, store: Store, sync: Sync | null): void {
  /** The operator has probably fixed something, so the next request does not wait for a probe. */
  function resumed(): Sync {
    if (!sync) throw new Refusal(409, KEY_MISSING);
    sync.health.resume();
    return sync;
  }

  const reconcile = createRoute({
    method: "post",
    path: "/v1/reconcile",
    summary: "Read everything again, or one family, or one location",
    request: { body: json(reconcileRequest) },
    responses: answers("What was started. Status shows its progress", reconcileAnswer),
  });
  app.openapi(reconcile, (c) => {
    const { family, location: named } = c.req.valid("json");
    const location = locationIdFor(store, named);
    const sync = resumed();
    if (location && standingOf(store, location) === "unknown") {
      throw new Refusal(
        404,
        `location ${location} is not in the mirror: check the number, or reconcile locations first`,
      );
    }
    const rows = loadSweeps(store);
    const isChosen = (sweep: Sweep): boolean => sweep.family !== undefined && sweep.family === (family ?? sweep.family);
    // A sweep that reads only part of a family runs too if it has failed, since that is how its problem is cleared.
    const chosen = RESOURCES.filter(({ sweeps }) => !location && sweeps.some(isChosen)).flatMap(({ sweeps }) =>
      sweeps.filter((sweep) => isChosen(sweep) || rows[sweep.name]?.error),
    );
    const sweeps = chosen.map(({ name }) => name);
    store.write(() => {
      for (const name of sweeps) sync.planner.want(name);
      if (location) reconcileLocation(sync, location);
    });
    return c.json({ sweeps, location: location ?? null }, 200);
  });

  app.openapi(
    createRoute({
      method: "post",
      path: "/v1/deletions/allow",
      summary: "Allow the held deletions, or accept another account's key",
      responses: countAnswer,
    }),
    (c) => {
      const sync = resumed();
      return c.json({ count: store.write(() => sync.allowDeletions()) }, 200);
    },
  );

  app.openapi(
    createRoute({
      method: "post",
      path: "/v1/reads/retry",
      summary: "End any pause in reading, and retry the failing reads",
      responses: countAnswer,
    }),
    (c) => {
      const sync = resumed();
      return c.json({ count: store.write(() => sync.retryReads()) }, 200);
    },
  );
}
