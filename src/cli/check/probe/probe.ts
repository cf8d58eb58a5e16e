import type { World } from "../../../lib/http-client.ts";
import { changedFields } from "./answers.ts";
import { ASSUMPTIONS, type AssumptionName, type Tell, unclear, type Verdict } from "./assumptions.ts";
import { probeFilters } from "./filters.ts";
import { probeAccounts, probeLocationList, probeLocationsById, probeOneLocation } from "./locations.ts";
import { type ProbeSettings, Reader, Stopped } from "./reader.ts";
import { judgeContents, probeCursor, probeRefusal, probeReplies } from "./reviews.ts";
import { openRollup } from "./rollup.ts";

export interface Outcome extends Verdict {
  name: AssumptionName;
  claim: string;
  /** What listingsd does if the provider differs. */
  handling: string;
}

export interface ProbeReport {
  requests: number;
  /** Why the probe ended early, if it did. */
  stopped: string | null;
  assumptions: Outcome[];
}

async function probeAll(reader: Reader, { limits }: ProbeSettings, tell: Tell): Promise<void> {
  const locations = await probeLocationList(reader, limits, tell);
  await probeLocationsById(reader, locations, tell);
  await probeRefusal(reader, tell);
  const rollup = await openRollup(reader, tell);
  if (rollup) {
    judgeContents(rollup.newest, tell);
    const next = await probeCursor(rollup, tell);
    await probeReplies(reader, rollup, changedFields(rollup.newest.nodes, next?.nodes ?? []) ?? [], tell);
    await probeFilters(rollup, next, tell);
  }
  await probeAccounts(reader, tell);
  await probeOneLocation(reader, locations, tell);
}

/** Tries every assumption, read-only. It takes minutes, so each outcome is also handed over as soon as it is known. */
export async function probe(
  world: World,
  settings: ProbeSettings,
  onOutcome: (outcome: Outcome) => void = () => {},
): Promise<ProbeReport> {
  const reader = new Reader(world, settings);
  const outcomes = new Map<AssumptionName, Outcome>();
  const tell: Tell = (name, verdict) => {
    const [claim, handling] = ASSUMPTIONS[name];
    const outcome = { name, claim, ...verdict, handling };
    outcomes.set(name, outcome);
    onOutcome(outcome);
  };
  let stopped: string | null = null;
  try {
    await probeAll(reader, settings, tell);
  } catch (error) {
    if (!(error instanceof Stopped)) throw error;
    stopped = error.message;
  }
  for (const name of Object.keys(ASSUMPTIONS) as AssumptionName[]) {
    if (!outcomes.has(name)) tell(name, unclear(stopped ? "not tried" : "no record could be read to try it on"));
  }
  return { requests: reader.spent, stopped, assumptions: [...outcomes.values()] };
}
