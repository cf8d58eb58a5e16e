import type { Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import { counted } from "../lib/text.ts";
import { adminOf, define, onRun, parseTime, print, type Shared, TIME_HELP } from "./command.ts";

type Noun = [singular: string, plural?: string];

async function post(options: Shared, path: string, body = {}, noun: Noun = ["delivery", "deliveries"]): Promise<void> {
  const answer = await callAdmin<{ count: number }>(adminOf(options), path, body);
  print(options, answer, `Trying ${counted(answer.count, ...noun)} again.`);
}

export function addRetry(program: Command): void {
  const retry = define(program, "retry", "Try reads or deliveries again.", "retry reads", "retry dead --since 2h");

  onRun(define(retry, "reads", "End any pause in reading, and retry the failing reads.", "retry reads"), (options) =>
    post(options, "/v1/reads/retry", {}, ["read"]),
  );

  onRun(define(retry, "delivery <id>", "Send one finished delivery again.", "retry delivery 42"), (options, id) =>
    post(options, `/v1/deliveries/${encodeURIComponent(id)}/replay`),
  );

  const dead = define(retry, "dead", "Send again all that died since a time.", "retry dead --since 2h")
    .requiredOption("--since <time>", TIME_HELP, parseTime)
    .option("--destination <name>", "only those to this destination");
  onRun<{ since: string; destination?: string }>(dead, (options) =>
    post(options, "/v1/deliveries/replay", { since: options.since, destination: options.destination }),
  );

  const destination = define(
    retry,
    "destination <name>",
    "Send what is waiting for it now.",
    "retry destination my-app",
  ).option("--enable", "first enable it, if it was disabled as gone");
  onRun<{ enable?: boolean }>(destination, (options, name) => {
    const path = `/v1/destinations/${encodeURIComponent(name)}/${options.enable ? "enable" : "retry"}`;
    return post(options, path);
  });
}
