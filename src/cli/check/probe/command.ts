import type { Config } from "../../../config/config.ts";
import { MINUTE } from "../../../lib/clock.ts";
import { OperatorError } from "../../../lib/errors.ts";
import { WORLD } from "../../../lib/http-client.ts";
import { counted, duration, numeral } from "../../../lib/text.ts";
import type { Shared } from "../../command.ts";
import { report, say } from "../../output.ts";
import { type Outcome, probe } from "./probe.ts";
import { MAX_REQUESTS, type ProbeSettings, requestsPerMinute } from "./reader.ts";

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

/** `check --provider`. A difference is news rather than a fault, so only a probe that ends early exits 1. */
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
  report(options, { ok: !found.stopped, ...found }, "", summary, ...ending);
  if (found.stopped) process.exitCode = 1;
}
