// The alerts in a record's story: when each opened and closed, and who was told.

import { setImmediate as giveWay } from "node:timers/promises";
import { and, desc, eq, inArray, or } from "drizzle-orm";
import type { Ending } from "../alerts/alert-log.ts";
import { byWhom } from "../alerts/dismissal.ts";
import { alerts, type DestinationRow } from "../db/schema.ts";
import { fateOfAlert } from "./alert-fates.ts";
import type { Entry, Sources } from "./entries.ts";
import { type StoryStep, toldFirst } from "./schema.ts";
import type { Topic } from "./topics.ts";
import { published } from "./verdicts.ts";

const MAX_ALERTS = 50;

const WHY_CLOSED: Record<Ending, string> = {
  answered: "The review has a reply.",
  unanswerable: "The site takes no reply.",
  raised: "The rating was raised.",
  reworded: "The review no longer has a word that is watched for.",
  dismissed: "It was dismissed",
  removed: "The record was removed.",
  mended: "It was put right.",
  expired: "It was open for as long as its kind is watched.",
  shop_closed: "The shop was archived or removed.",
  moved: "Other alerts took its place, as when its shops became known.",
  at_once: "Its kind closes at once.",
};

export async function alertSteps(
  sources: Sources,
  { record }: Topic,
  entries: Entry[],
  destinations: DestinationRow[],
): Promise<StoryStep[]> {
  // A broken connection that names no account is kept under its location's number.
  const resources = record?.resource === "location" ? ["location", "connection"] : [record?.resource ?? ""];
  const isOfRecord = and(eq(alerts.resource_id, record?.id ?? ""), inArray(alerts.resource, resources));
  const ids = entries.flatMap(({ alertIds }) => alertIds);
  const found = sources.store.db
    .select()
    .from(alerts)
    .where(or(isOfRecord, inArray(alerts.id, ids)))
    .orderBy(desc(alerts.id))
    .limit(MAX_ALERTS)
    .all();

  const steps: StoryStep[] = [];
  for (const alert of found.reverse()) {
    const { id, kind, what, history, opened_at, closed_at, ending, dismissed_by } = alert;
    const fates = [];
    for (const row of destinations.filter(({ alerts_since_ms }) => alerts_since_ms !== null)) {
      fates.push(published(fateOfAlert(sources, alert, row)));
      await giveWay();
    }
    const step = { kind: "alert", id } as const;
    const text = history ? `${what} (History, not news)` : what;
    steps.push({ at: opened_at, ...step, type: `${kind}.opened`, text, destinations: fates.sort(toldFirst) });
    if (closed_at)
      steps.push({
        at: closed_at,
        ...step,
        type: `${kind}.closed`,
        text: dismissed_by ? `${WHY_CLOSED.dismissed} ${byWhom(dismissed_by)}.` : WHY_CLOSED[ending as Ending],
        destinations: [],
      });
  }
  return steps;
}
