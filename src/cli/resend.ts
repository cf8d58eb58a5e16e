import type { Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import type { ResendAnswer } from "../admin/routes/resend.ts";
import { OperatorError } from "../lib/errors.ts";
import { counted } from "../lib/text.ts";
import { adminOf, define, onRun, parseTime, print, TIME_HELP } from "./command.ts";

export function addResend(program: Command): void {
  const description = "Send a destination the records as they are now, or its stream again.";
  const command = define(
    program,
    "resend <destination>",
    description,
    "resend my-app --state",
    "resend my-app --since 2d",
  )
    .option("--state", "every live record that its filters allow")
    .option("--since <time>", `its stream from ${TIME_HELP}`, parseTime)
    .option("--yes", "send to chat or email too");

  onRun<{ state?: true; since?: string; yes?: true }>(command, async (options, name) => {
    const { state, since, yes } = options;
    if (Boolean(state) === Boolean(since))
      throw new OperatorError("say what to send: give either --state or --since TIME");
    const path = `/v1/destinations/${encodeURIComponent(name)}/resend`;
    const answer = await callAdmin<ResendAnswer>(adminOf(options), path, { state, since, yes });
    const queued = `Queued ${counted(answer.count, "delivery", "deliveries")} for "${name}"`;
    print(
      options,
      answer,
      answer.finished ? `${queued}.` : `${queued} so far. The service queues the rest by itself.`,
      ...answer.missing,
    );
  });
}
