import type { World } from "../../../lib/http-client.ts";
import { type JsonObject, objectOf } from "../../../lib/json.ts";
import { encodeId, locationIdOf, siteIdOf } from "../../../provider/ids.ts";
import type { Limits } from "../../../provider/plans.ts";
import {
  changedFields,
  FULL_PAGE,
  judgeAccepted,
  judgeEach,
  judgeFailure,
  judgeFields,
  judgePageSize,
  ProbeClient,
  type ProbeSettings,
  ProbeStopped,
  pageOf,
  recordsIn,
  SMALL_PAGE,
} from "./answers.ts";
import {
  ASSUMPTIONS,
  type AssumptionName,
  CONFIRMED,
  differs,
  type Tell,
  unclear,
  type Verdict,
} from "./assumptions.ts";
import { judgeContents, openRollup, probeCursor, probeFilters, probeRefusal, probeReplies } from "./reviews.ts";

const POSTS_PAGE = 50;

function judgeHeaders({ allowances }: ProbeClient, limits: Limits, tell: Tell): void {
  const hasHeaders = allowances.some(({ remaining }) => remaining !== null);
  tell("rate_headers", hasHeaders ? CONFIRMED : differs("there were none"));
  const stated = allowances.filter(({ limit }) => limit !== null);
  const other = stated.find(({ window, limit }) => limit !== limits[window]);
  if (other) tell("plan", differs(`the ${other.window}'s limit is ${other.limit}, not ${limits[other.window]}`));
  else tell("plan", stated.length > 0 ? CONFIRMED : unclear("no limit was stated"));
}

/** Gives the first page of locations. Every key may read it, so the probe stops if it fails. */
async function probeLocationList(reader: ProbeClient, limits: Limits, tell: Tell): Promise<JsonObject[]> {
  const read = (first: number) => reader.read("/locations", "allLocations", { first });
  const full = await read(FULL_PAGE);
  const { data, failure } = full.failure?.isRefusal ? await read(SMALL_PAGE) : full;
  if (failure) {
    throw new ProbeStopped(`locations could not be read (${failure.summary}): \`listingsd check\` names the remedy`);
  }
  const { nodes } = pageOf(data);
  judgeHeaders(reader, limits, tell);
  tell("location_page", judgePageSize(full));
  tell(
    "account_id",
    judgeEach(nodes, ({ accountId }) => accountId !== undefined && accountId !== null),
  );
  const isListed = nodes.some(({ archived }) => archived === true);
  tell("archived_unlisted", isListed ? differs("they are listed") : unclear("none is listed, but there may be none"));
  return nodes;
}

async function probeLocationsById(reader: ProbeClient, listed: JsonObject[], tell: Tell): Promise<void> {
  const ids = listed.slice(0, 10).flatMap(({ id }) => locationIdOf(id) ?? []);
  if (ids.length === 0) return;
  const encoded = JSON.stringify(ids.map((id) => encodeId("Location", id)));
  const read = (parameter: string) => reader.read("/locations-by-ids", "getLocationsByIds", { [parameter]: encoded });
  const usual = await read("ids");
  const { data, failure } = usual.failure?.isRefusal ? await read("locationIds") : usual;
  if (failure) tell("ids_parameter", unclear(`no wording worked (${failure.summary})`));
  else tell("ids_parameter", usual.failure ? differs("it takes `locationIds`") : CONFIRMED);
  tell("location_fields", judgeFields(changedFields(listed, recordsIn(data))));
}

async function probeAccounts(reader: ProbeClient, tell: Tell): Promise<void> {
  const query = { page: 1, perPage: FULL_PAGE };
  tell("account_page", judgeAccepted(await reader.read("/connected-accounts", "connectedAccountsInfo", query)));
}

/** Tries each read that goes through a location, on the first active one. */
async function probeOneLocation(reader: ProbeClient, listed: JsonObject[], tell: Tell): Promise<void> {
  const id = locationIdOf(listed.find(({ archived }) => !archived)?.id);
  if (!id) return;
  const base = `/locations/${id}`;

  const listings = await reader.read(`${base}/listings/premium`, "listingsForLocation");
  if (listings.failure) {
    const { isForbidden, summary } = listings.failure;
    tell("location_reads", (isForbidden ? differs : unclear)(`its listings failed with ${summary}`));
  } else {
    tell("location_reads", CONFIRMED);
    const hasSite = ({ site }: JsonObject) => siteIdOf(objectOf(site).databaseId ?? objectOf(site).id) !== null;
    tell("listing_sites", judgeEach(recordsIn(listings.data), hasSite));
  }

  const reviews = await reader.read(`${base}/reviews`, "interactions", { first: FULL_PAGE });
  tell("location_review_page", judgePageSize(reviews));

  const query = { page: 1, perPage: POSTS_PAGE };
  tell("post_page", judgeAccepted(await reader.read(`${base}/posts`, "postsByLocation", query)));
  const bulk = await reader.read(`${base}/bulk-posts`, "rollupSocialPosts", { ...query, tag: "all" });
  tell("bulk_post_page", judgeAccepted(bulk));

  const { data, failure } = await reader.read(`${base}/review-analytics-overview`, "interactionsAnalyticsStats");
  if (failure) tell("overview", judgeFailure(failure));
  else tell("overview", Array.isArray(objectOf(data).stats) ? CONFIRMED : differs("it has no such list"));
}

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

async function probeAll(reader: ProbeClient, { limits }: ProbeSettings, tell: Tell): Promise<void> {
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
  const reader = new ProbeClient(world, settings);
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
    if (!(error instanceof ProbeStopped)) throw error;
    stopped = error.message;
  }
  for (const name of Object.keys(ASSUMPTIONS) as AssumptionName[]) {
    if (!outcomes.has(name)) tell(name, unclear(stopped ? "not tried" : "no record could be read to try it on"));
  }
  return { requests: reader.spent, stopped, assumptions: [...outcomes.values()] };
}
