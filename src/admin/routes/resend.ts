import { once } from "node:events";
import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import { gte } from "drizzle-orm";
import { historyResumesAfter, prunedThrough, prunedUntil, scan } from "../../db/logs.ts";
import { changes, events, problems, type Stream } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type Destination, takesOnlyAlerts } from "../../delivery/destination.ts";
import { destinationRow } from "../../delivery/destination-state.ts";
import type { Forwarder } from "../../delivery/forwarder.ts";
import { followerOf } from "../../delivery/routing/fan-out.ts";
import { matcherFor, whereFault } from "../../delivery/routing/filter.ts";
import { STATE_LEGS } from "../../delivery/routing/resender.ts";
import { SECOND, within } from "../../lib/clock.ts";
import { isDamage, isLocked, Refusal } from "../../lib/errors.ts";
import { answers, json, time } from "./shared.ts";

const PATIENCE_MS = 100 * SECOND;
const TIME_OF = { events: events.received_at, changes: changes.changed_at, problems: problems.noted_at };

const request = z
  .strictObject({
    state: z.literal(true).optional().describe("Send every live record that its filters allow"),
    since: time.optional().describe("Send its stream again from this time"),
    yes: z.boolean().optional().describe("Needed for chat and email"),
  })
  .refine(({ state, since }) => (state === undefined) !== (since === undefined), "give either state or since");
const answer = z.object({
  count: z.int().describe("How many were queued"),
  finished: z.boolean().describe("False if the service is still queueing. It goes on by itself"),
  missing: z.array(z.string()).describe("A sentence for each part of the stream that is no longer there"),
});
export type ResendAnswer = z.infer<typeof answer>;

/** `after` is the id before the first row that is still kept since then. */
function* missingFrom(store: Store, stream: Stream, since: string, after: number): Generator<string> {
  const until = prunedUntil(store, stream);
  const pruned = prunedThrough(store, stream);
  if (until ? until >= since : pruned > 0 && pruned >= after)
    yield `Retention has removed ${until ? `the ${stream} up to ${until}` : `the oldest ${stream}`}, so those are not sent.`;
  const resumesAfter = historyResumesAfter(store);
  if (resumesAfter > 0 && after <= resumesAfter)
    yield `The database was restored or replaced, so some ${stream} since then may be lost.`;
}

/** A `where` can break unnoticed while no row arrives, as when a table that it uses is dropped. */
function requireWorkingWhere({ sqlite }: Store, destination: Destination): void {
  try {
    matcherFor(sqlite, destination);
  } catch (error) {
    if (isDamage(error) || isLocked(error)) throw error;
    throw new Refusal(409, whereFault(destination, error));
  }
}

export function addResendRoute(app: OpenAPIHono, store: Store, forwarder: Forwarder, stopping: AbortSignal): void {
  const route = createRoute({
    method: "post",
    path: "/v1/destinations/{name}/resend",
    summary: "Send a destination the records as they are now, or its stream again, under new webhook-ids",
    request: { params: z.object({ name: z.string() }), body: { required: true, ...json(request) } },
    responses: answers("What was queued", answer),
  });
  app.openapi(route, async (c) => {
    const { name } = c.req.valid("param");
    const { state, since, yes } = c.req.valid("json");
    const fault = forwarder.faults().find((held) => held.name === name)?.fault;
    if (fault) throw new Refusal(409, `${fault}. Mend that, and run \`listingsd reload\``);
    const destination = forwarder.destinations.find((each) => each.name === name);
    if (!destination)
      throw new Refusal(
        404,
        `no destination in the settings is named "${name}": after adding one, run \`listingsd reload\``,
      );
    const { resender, teller } = forwarder;
    const row = destinationRow(store, name);
    if (!resender || !teller || !row)
      throw new Refusal(503, "the destinations are still being set up: try again in a moment");
    if (state ? destination.stream !== "changes" : destination.stream === "none")
      throw new Refusal(
        409,
        `its stream is "${destination.stream}": set stream = "changes", and run \`listingsd reload\``,
      );
    if (destination.role === "reader" && !yes)
      throw new Refusal(409, `people read "${name}", and may get many messages: add --yes to send them`);
    requireWorkingWhere(store, destination);

    if (takesOnlyAlerts(destination)) {
      const count = teller.resend(name, since ? new Date(since).toISOString() : null);
      return c.json({ count, finished: true, missing: [] }, 200);
    }

    const legs = state ? [...STATE_LEGS] : [];
    const missing: string[] = [];
    const stream = followerOf(row)?.stream;
    if (since && stream) {
      const from = new Date(since).toISOString();
      const head = store.head(stream);
      const [first = head + 1] = await scan(
        { store, stopping },
        {
          log: stream,
          where: gte(TIME_OF[stream], from),
          range: [0, head],
          limit: 1,
        },
      );
      legs.push({ stream, after: first - 1 });
      missing.push(...missingFrom(store, stream, from, first - 1));
    }
    if (destinationRow(store, name)?.resend)
      throw new Refusal(409, `an earlier resend to "${name}" is still being queued: try again in a minute`);

    const queued = once(resender.finished, `queued:${name}`, { signal: stopping }).catch(() => undefined);
    resender.begin(name, legs);
    const [count] = (await within(store.clock, PATIENCE_MS, queued)) ?? [];
    const soFar = destinationRow(store, name)?.resend?.queued ?? 0;
    return c.json({ count: count ?? soFar, finished: count !== undefined, missing }, 200);
  });
}
