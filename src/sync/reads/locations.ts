import { saveLocations } from "../../mirror/locations.ts";
import type { Origin } from "../../mirror/mirror.ts";
import type { Location, Parsed } from "../../provider/records.ts";
import type { Context } from "../job.ts";
import { PRIORITY } from "../priority.ts";
import { isBackfilled } from "../sweeps/state.ts";
import { type Reader, settleUnanswered } from "./outcomes.ts";
import { hasBaseline, paged } from "./paged.ts";

export const PER_LOCATION_KINDS = ["listings", "posts", "stats"] as const;

/** For an answer about many locations, of which events may have named some. */
export function originOfLocations({ queue }: Context, first: boolean): Origin {
  return { source: "sweep", first, named: (id) => queue.announced("location", id) };
}

/** Saves the locations, and asks for everything about those that are new or have come back. */
export function admitLocations(context: Context, answer: Parsed<Location>, origin: Origin): void {
  for (const { id: key, was } of saveLocations(context.mirror, answer, origin)) {
    for (const kind of PER_LOCATION_KINDS) {
      // An event about a new location can bring one of these reads in ahead of the location itself.
      if (was === "unknown" && hasBaseline(context, { kind, key })) continue;
      context.queue.ask({ kind, key, priority: PRIORITY.routine });
    }
  }
}

export const readLocationsById: Reader = async (context, client, batch) => {
  const page = await client.locationsById(batch.map(({ key }) => key));
  return () => {
    admitLocations(context, page, originOfLocations(context, false));
    for (const read of batch) if (page.records.some(({ id }) => id === read.key)) context.queue.finish(read);
    settleUnanswered(context, batch, page);
  };
};

export const readLocationList = paged<Location>({
  lists: [(client, _, from) => client.locations(from)],
  isFirst: ({ store }) => !isBackfilled(store, "locations"),
  save: (context, _, page, origin) => admitLocations(context, page, origin),
});
