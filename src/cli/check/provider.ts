import { isDeepStrictEqual } from "node:util";
import type { Database } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import type { Config } from "../../config/config.ts";
import { MINUTE } from "../../lib/clock.ts";
import { OperatorError } from "../../lib/errors.ts";
import { WORLD } from "../../lib/http-client.ts";
import { counted, duration, numeral } from "../../lib/text.ts";
import { IDENTITY } from "../../mirror/resources/locations.ts";
import { isReviewBackfill } from "../../mirror/resources/reviews/records.ts";
import { fitter, sizeOfMirror } from "../../mirror/sweep-cost.ts";
import { shareOf } from "../../mirror/sync/budget.ts";
import { KEY_MISSING } from "../../mirror/sync/sync.ts";
import { type Allowance, type Limits, PLANS, ProviderClient } from "../../provider/client.ts";
import { type FailureKind, ProviderError } from "../../provider/failures.ts";
import { print, type Shared, say } from "../command.ts";
import { diagnosedFailure, type Finding, failure, note, ok } from "./finding.ts";
import { MAX_REQUESTS, type ProbeSettings, requestsPerMinute } from "./probe/answers.ts";
import { type Outcome, probe } from "./probe/probe.ts";

const REMEDIES: Partial<Record<FailureKind, string>> = {
  unauthorized:
    "copy a live key from the dashboard into LISTINGSAPI_KEY or provider.key, and see that the account is paid up",
  rate_limited: "the account's allowance is used up for now, so try again later",
  server: "check provider.url, or try again later",
  timeout: "check this machine's network, or try again later",
};

const OTHER_ACCOUNT =
  "API key is for another account than the one that is mirrored: put the right key back, or run `listingsd reconcile --allow-deletions` to mirror the new account in its place";

const UNCOUNTED = "reviews count only once they are mirrored, so check again after the backfill";

const LOCATIONS_IN_PLAN = { launch: 4, growth: 25 };

/** An account with more locations than the plan allows must be on a larger one, so the settings hold its reads back. */
function checkPlan(limits: Limits, locations: number): Finding[] {
  const plan = (["launch", "growth"] as const).find((name) => isDeepStrictEqual(PLANS[name], limits));
  if (!plan || locations <= LOCATIONS_IN_PLAN[plan]) return [];
  const remedy =
    locations <= LOCATIONS_IN_PLAN.growth
      ? 'set it to "growth"'
      : "set provider.per_minute, per_hour and per_day to your contract's limits";
  return [
    note(
      `provider.plan is "${plan}", which has at most ${LOCATIONS_IN_PLAN[plan]} locations, but the account has ${numeral(locations)}, so reads are slower than they need be: ${remedy}`,
    ),
  ];
}

/** Tries the key with one request, and weighs the schedules against the budget. */
export async function checkProvider({ provider, sweeps }: Config, sqlite: Database): Promise<Finding[]> {
  const { key, url, limits, share } = provider;
  if (!key) return [note(KEY_MISSING)];

  const findings: Finding[] = [];
  const store = { db: drizzle(sqlite) };
  const size = sizeOfMirror(store);
  let stated: Allowance[] = [];
  try {
    const client = new ProviderClient(WORLD, { url, key, onAllowances: (allowances) => (stated = allowances) });
    const page = await IDENTITY.request(client);
    const { position, error } = page;
    if (error) throw error;
    if (!IDENTITY.isBlank(store) && !IDENTITY.recognises(store, page)) return [failure(OTHER_ACCOUNT)];
    size.location ||= position.total ?? position.seen;
    findings.push(ok(`API key works: the account lists ${counted(position.total ?? position.seen, "location")}`));
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    const remedy =
      REMEDIES[error.message.startsWith("HTTP 401") ? "unauthorized" : error.kind] ??
      "check provider.url, and that the key may read locations";
    // The service would go on to ask for a smaller page, but a check makes only one request.
    const isKeyAccepted = error.kind === "reworded" && error.message.startsWith("HTTP 400");
    findings.push(
      isKeyAccepted
        ? note(`API key was accepted, but not the page size (${error.message})`)
        : diagnosedFailure("API key could not be used", error.message, remedy),
    );
  }

  const other = stated.find(({ window, limit }) => limit !== null && limit !== limits[window]);
  if (other) {
    const { window, limit } = other;
    findings.push(
      note(
        `the provider allows ${limit} requests a ${window} and the settings say ${limits[window]}: set provider.plan`,
      ),
    );
  }
  findings.push(...checkPlan(limits, size.location ?? 0));
  const budget = {
    minute: shareOf(limits.minute, share),
    hour: shareOf(limits.hour, share),
    day: shareOf(limits.day, share),
  };
  const { fits, summary } = fitter(sweeps, WORLD.clock.now())(size, budget);
  if (!fits) findings.push(failure(`the schedules do not fit the budget: ${summary}`));
  // With no locations, the account's size is not known yet.
  else if (size.location) {
    findings.push(isReviewBackfill(store) ? note(`${summary}: ${UNCOUNTED}`) : ok(summary));
  }
  return findings;
}

const RESULTS = ["confirmed", "differs", "could not tell"] as const;
const RESULT_WIDTH = 16;

function announcement(settings: ProbeSettings): string {
  const pace = requestsPerMinute(settings);
  return (
    `This will spend at most ${MAX_REQUESTS} read-only requests. It makes ${numeral(pace)} a minute, which a running ` +
    `service leaves free, so allow ${duration((MAX_REQUESTS / pace) * MINUTE)}.`
  );
}

function sayOutcome({ result, claim, seen, handling }: Outcome): void {
  say(`${result.padEnd(RESULT_WIDTH)}${claim}${seen ? `: ${seen}` : ""}`);
  if (result === "differs") say(`${"".padEnd(RESULT_WIDTH)}What listingsd does: ${handling}`);
}

/** `check --provider`. listingsd copes with a provider that differs, so it exits 1 only if the probe ends early. */
export async function checkAssumptions({ provider }: Config, options: Shared): Promise<void> {
  const { key } = provider;
  if (!key) throw new OperatorError("--provider needs an API key: set LISTINGSAPI_KEY or provider.key to a Read key");
  const settings = { ...provider, key };
  if (options.json) console.error(announcement(settings));
  else say(announcement(settings), "");

  const found = await probe(WORLD, settings, options.json ? undefined : sayOutcome);
  const tally = RESULTS.map((name) => `${name}: ${found.assumptions.filter(({ result }) => result === name).length}`);
  const summary = `Spent ${counted(found.requests, "request")} (${tally.join(", ")}).`;
  const ending = found.stopped ? [`Stopped early, because ${found.stopped}.`] : [];
  print(options, { ok: !found.stopped, ...found }, "", summary, ...ending);
  if (found.stopped) process.exitCode = 1;
}
