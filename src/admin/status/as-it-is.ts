// What a part of the service cannot say of its own work: whether a report arrived, what waits for a reader's hours, and
// whether a backup is still there.

import { access } from "node:fs/promises";
import { and, eq, gte, lte, ne, or } from "drizzle-orm";
import { counter, given, prepared } from "../../db/queries.ts";
import { deliveries, tellings } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type Destination, quietForMs } from "../../delivery/destination.ts";
import { type Clock, SECOND, within } from "../../lib/clock.ts";
import { codeOf } from "../../lib/errors.ts";
import type { Status } from "./schema.ts";

const countDue = counter(tellings, and(eq(tellings.destination, given("name")), lte(tellings.due_ms, given("now"))));

/** They are not queued until the hours begin. Null unless the destination is outside its hours. */
export function alertsAwaitingHours(store: Store, destination: Destination | undefined): number | null {
  if (!destination || quietForMs(destination, store.clock) === 0) return null;
  return countDue(store, { name: destination.name, now: store.now() });
}

const unsentReports = prepared((db) =>
  db
    .selectDistinct({ destination: deliveries.destination, status: deliveries.status })
    .from(deliveries)
    .where(
      and(
        // Worded as the index deliveries_unsent is, or SQLite would not use it.
        ne(deliveries.status, "delivered").inlineParams(),
        eq(deliveries.stream, "reports"),
        eq(deliveries.type, given("type")),
        or(eq(deliveries.status, "pending"), gte(deliveries.finished_at, given("since"))),
      ),
    )
    .orderBy(deliveries.destination),
);

export function whoLacksReport(
  store: Store,
  { name, ran_at }: { name: string; ran_at: string | null },
): Pick<Status["reports"][number], "waiting_for" | "failed_for"> {
  const unsent = unsentReports(store).all({ type: `report.${name}`, since: ran_at ?? "" });
  const those = (wanted: string): string[] =>
    unsent.filter(({ status }) => status === wanted).map(({ destination }) => destination);
  return { waiting_for: those("pending"), failed_for: those("dead") };
}

/** A backup may be on a network drive that has hung, so only one look is under way at a time, and none is awaited long. */
export class BackupLookout {
  private look: Promise<string | null> | undefined;

  constructor(private readonly clock: Clock) {}

  /** The file, if it is known to be gone. */
  async missing(file: string): Promise<string | null> {
    this.look ??= access(file)
      .then(
        () => null,
        (error) => (codeOf(error) === "ENOENT" ? file : null),
      )
      .finally(() => {
        this.look = undefined;
      });
    return (await within(this.clock, SECOND, this.look)) || null;
  }
}
