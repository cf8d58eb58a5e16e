// `npm run simulate`: runs one seed, or many.
//
// Settings and faults are drawn in draw.ts, settings.ts and run.ts, and what goes wrong at the shops in happenings.ts and
// reviews.ts. After a change of wording, teach messages.ts to read it.
//
// It does not try `stream = "events"`, the removal of an account, reviews with no stars, a changed store id, an address
// that does not exist, a listed word that is edited out, a person's page, `forget` or an upgrade.

import { fork } from "node:child_process";
import { once } from "node:events";
import { Command, InvalidArgumentError } from "commander";
import { RULE_NAMES, rulesReachedIn } from "./reach.ts";
import { simulate } from "./story.ts";

function wholeNumber(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number from 1 up.");
  return Number(text);
}

async function outcomeOf(seed, { keep, reach }) {
  try {
    const { seen, failure } = await simulate(seed, keep);
    const messages = seen.attempts.filter(({ status }) => status === 200).length;
    const reached = reach ? rulesReachedIn(seen) : RULE_NAMES;
    const missed = RULE_NAMES.filter((name) => !reached.includes(name)).map((name) => `\n  misses ${name}`);
    const counts = `${seen.troubles.length} troubles, ${messages} messages`;
    return { hasPassed: !failure, text: failure || `seed ${seed} passes: ${counts}${missed.join("")}` };
  } catch (error) {
    return { hasPassed: false, text: `seed ${seed} fails: ${error.stack}` };
  }
}

async function main() {
  const { seed, count, jobs, ...options } = new Command("npm run simulate --")
    .option("--seed <number>", "the first seed", wholeNumber, 1)
    .option("--count <number>", "how many seeds to run", wholeNumber, 1)
    .option("--jobs <number>", "how many processes to run them in", wholeNumber, 1)
    .option("--keep <file>", "where to copy the database that a seed ends with")
    .option("--reach", "list the rules that each seed does not put to the test")
    .parse()
    .opts();
  const waiting = Array.from({ length: count }, (_, index) => seed + index);
  const failed = [];
  const startedAt = performance.now();

  async function work() {
    const child = jobs > 1 ? fork(process.argv[1], ["--child"]) : null;
    for (let next = waiting.shift(); next; next = waiting.shift()) {
      child?.send([next, options]);
      const [{ hasPassed, text }] = child ? await once(child, "message") : [await outcomeOf(next, options)];
      console.log(text);
      if (!hasPassed) failed.push(next);
    }
    child?.disconnect();
  }
  await Promise.all(Array.from({ length: jobs }, work));
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.log(
    `${count - failed.length} of ${count} passed in ${seconds} s.${failed.length > 0 ? ` Failed: ${failed.join(", ")}` : ""}`,
  );
  process.exitCode = failed.length > 0 ? 1 : 0;
}

if (process.argv[2] === "--child") process.on("message", async (args) => process.send(await outcomeOf(...args)));
else await main();
