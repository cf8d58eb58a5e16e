import type { World } from "../../../lib/http-client.ts";
import { type JsonObject, objectOf } from "../../../lib/json.ts";
import { LIST as CONNECTED_ACCOUNTS } from "../../../mirror/resources/connected-accounts.ts";
import { LIST as LISTINGS } from "../../../mirror/resources/listings.ts";
import { LIST as LOCATIONS, BY_IDS as LOCATIONS_BY_ID } from "../../../mirror/resources/locations.ts";
import { BULK_LIST as BULK_POSTS, LIST as POSTS } from "../../../mirror/resources/posts.ts";
import { OVERVIEW } from "../../../mirror/resources/review-stats.ts";
import { AT_LOCATION as LOCATION_REVIEWS } from "../../../mirror/resources/reviews/index.ts";
import type { Limits } from "../../../provider/client.ts";
import { locationIdOf, siteIdOf } from "../../../provider/ids.ts";
import {
  changedFields,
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
  SMALL_PAGE_SIZE,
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
import { probeReviews } from "./reviews.ts";

function judgeHeaders({ allowances }: ProbeClient, limits: Limits, tell: Tell): void {
  const hasHeaders = allowances.some(({ remaining }) => remaining !== null);
  tell("rate_headers", hasHeaders ? CONFIRMED : differs("there were none"));
  const stated = allowances.filter(({ limit }) => limit !== null);
  const other = stated.find(({ window, limit }) => limit !== limits[window]);
  if (other) tell("plan", differs(`the ${other.window}'s limit is ${other.limit}, not ${limits[other.window]}`));
  else tell("plan", stated.length > 0 ? CONFIRMED : unclear("no limit was stated"));
}

/** Gives the first page of locations. Every key may read it, so the probe stops if it fails. */
async function probeLocationList(client: ProbeClient, limits: Limits, tell: Tell): Promise<JsonObject[]> {
  const full = await client.read(LOCATIONS, null);
  const { data, failure } = full.failure?.isRefusal
    ? await client.read(LOCATIONS, null, { size: SMALL_PAGE_SIZE })
    : full;
  if (failure) {
    throw new ProbeStopped(`locations could not be read (${failure.summary}): \`listingsd check\` names the remedy`);
  }
  const { nodes } = pageOf(data);
  judgeHeaders(client, limits, tell);
  tell("location_page", judgePageSize(full));
  const hasAccountId = ({ accountId }: JsonObject) => accountId !== undefined && accountId !== null;
  tell("account_id", judgeEach(nodes, hasAccountId));
  const isListed = nodes.some(({ archived }) => archived === true);
  tell("archived_unlisted", isListed ? differs("they are listed") : unclear("none is listed, but there may be none"));
  return nodes;
}

async function probeLocationsById(client: ProbeClient, listed: JsonObject[], tell: Tell): Promise<void> {
  const ids = listed.slice(0, 10).flatMap(({ id }) => locationIdOf(id) ?? []);
  if (ids.length === 0) return;
  const usual = await client.read(LOCATIONS_BY_ID, ids);
  const { data, failure } = usual.failure?.isRefusal ? await client.read(LOCATIONS_BY_ID, ids, { spelling: 1 }) : usual;
  if (failure) tell("ids_parameter", unclear(`no wording worked (${failure.summary})`));
  else tell("ids_parameter", usual.failure ? differs("it takes `locationIds`") : CONFIRMED);
  tell("location_fields", judgeFields(changedFields(listed, recordsIn(data))));
}

/** Tries each read that goes through a location, on the first active one. */
async function probeOneLocation(client: ProbeClient, listed: JsonObject[], tell: Tell): Promise<void> {
  const id = locationIdOf(listed.find(({ archived }) => !archived)?.id);
  if (!id) return;

  const listings = await client.read(LISTINGS, id);
  if (listings.failure) {
    const { isForbidden, summary } = listings.failure;
    tell("location_reads", (isForbidden ? differs : unclear)(`its listings failed with ${summary}`));
  } else {
    tell("location_reads", CONFIRMED);
    const hasSite = ({ site }: JsonObject) => siteIdOf(objectOf(site).databaseId ?? objectOf(site).id) !== null;
    tell("listing_sites", judgeEach(recordsIn(listings.data), hasSite));
  }

  tell("location_review_page", judgePageSize(await client.read(LOCATION_REVIEWS, id)));
  tell("post_page", judgeAccepted(await client.read(POSTS, id)));
  tell("bulk_post_page", judgeAccepted(await client.read(BULK_POSTS, id)));

  const { data, failure } = await client.read(OVERVIEW, id);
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

async function probeAll(client: ProbeClient, { limits }: ProbeSettings, tell: Tell): Promise<void> {
  const locations = await probeLocationList(client, limits, tell);
  await probeLocationsById(client, locations, tell);

  await probeReviews(client, tell);
  tell("account_page", judgeAccepted(await client.read(CONNECTED_ACCOUNTS, null)));
  await probeOneLocation(client, locations, tell);
}

/** Tries every assumption, read-only. It takes minutes, so each outcome is also handed over as soon as it is known. */
export async function probe(
  world: World,
  settings: ProbeSettings,
  onOutcome: (outcome: Outcome) => void = () => {},
): Promise<ProbeReport> {
  const client = new ProbeClient(world, settings);
  const outcomes = new Map<AssumptionName, Outcome>();
  const tell: Tell = (name, verdict) => {
    const [claim, handling] = ASSUMPTIONS[name];
    const outcome = { name, claim, ...verdict, handling };
    outcomes.set(name, outcome);
    onOutcome(outcome);
  };
  let stopped: string | null = null;
  try {
    await probeAll(client, settings, tell);
  } catch (error) {
    if (!(error instanceof ProbeStopped)) throw error;
    stopped = error.message;
  }
  for (const name of Object.keys(ASSUMPTIONS) as AssumptionName[]) {
    if (!outcomes.has(name)) tell(name, unclear(stopped ? "not tried" : "no record could be read to try it on"));
  }
  return { requests: client.spent, stopped, assumptions: [...outcomes.values()] };
}
