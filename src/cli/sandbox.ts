import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { type Config, parseConfig } from "../config/config.ts";
import type { Settings } from "../config/settings-file.ts";
import { channelTo } from "../delivery/destination.ts";
import { OperatorError } from "../lib/errors.ts";
import { duration, shellWord } from "../lib/text.ts";
import { type Narrate, SELF } from "../sandbox/local-service.ts";
import { locationInWords } from "../sandbox/locations.ts";
import { type Sandbox, sandboxSettings, startSandbox } from "../sandbox/sandbox.ts";
import { callSandbox, signingSecret } from "../sandbox/state-folder.ts";
import { define, onRun, print, type Shared, settingsPath } from "./command.ts";
import { tableLines } from "./table.ts";

async function runSandbox(options: Shared, folder: string): Promise<void> {
  const stopped = Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
  const narrate: Narrate = (who, what) =>
    print(options, { who, what }, `${new Date().toTimeString().slice(0, 8)}  ${who.padEnd(8)}  ${what}`);
  const secret = signingSecret();
  const ownSettings = (): Settings => sandboxSettings(settingsPath(options, { isOptional: true }), folder, secret);
  const config = parseConfig(ownSettings());
  printDestinations(options, config, secret);

  const sandbox = await startSandbox(config, ownSettings, narrate);
  printReady(options, sandbox);
  await stopped;
  await sandbox.stop();
}

export function addSandbox(program: Command): void {
  const description = "Run your destinations and reports against a simulated account, until Ctrl-C. It needs no key.";
  onRun(define(program, "sandbox", description, "sandbox --config app.toml"), async (options) => {
    if (await callSandbox())
      throw new OperatorError("a sandbox is running already: stop it, or give this one its own XDG_STATE_HOME");
    const folder = mkdtempSync(join(tmpdir(), "listingsd-sandbox-"));
    // At the exit, so that a crash or a closed pipe leaves nothing behind either.
    process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
    await runSandbox(options, folder);
  });
}

const NO_DESTINATIONS =
  "There are no destinations, so nothing will be sent. Give --config a file with [people] or a [[destination]].";

function printDestinations(options: Shared, config: Config, secret: string): void {
  const destinations = config.destination.map((destination) => {
    const { name, type, stream, backfill } = destination;
    const isOurSecret = "secret" in destination && destination.secret === secret;
    const notes = [
      destination.role === "reader" && "marked [Test]",
      destination.hours && "waits for its hours",
      destination.only_after && `told only after ${duration(destination.only_after)}`,
      isOurSecret && `signed with ${secret}`,
      stream === "changes" && backfill && "gets the account's history first",
    ].filter(Boolean);
    return { name, type, to: channelTo(destination).audience, ...(isOurSecret && { secret }), notes: notes.join("; ") };
  });
  const reports = config.report.map(({ name, schedule, to, toPeople }) => ({
    name,
    schedule,
    to: toPeople ? ["people", ...to] : to,
  }));
  const rows = destinations.map(({ name, type, to, notes }) => [`  ${name}`, type, to === name ? "" : to, notes]);
  print(
    options,
    { destinations, reports },
    ...(rows.length > 0
      ? ["Messages about a made-up account will really be sent to:", ...tableLines(rows)]
      : [NO_DESTINATIONS]),
    ...reports.map(({ name, schedule, to }) => `The report ${shellWord(name)} (${schedule}) goes to ${to.join(", ")}.`),
  );
}

function printReady(options: Shared, { config, service, locations, token, page }: Sandbox): void {
  const { database, provider } = config;
  const { admin } = service.urls;
  const variables = `LISTINGSD_DB=${shellWord(database)} LISTINGSD_ADMIN_LISTEN=${new URL(admin).host} LISTINGSD_ADMIN_TOKEN=${token}`;
  const ids = locations.map(({ databaseId, storeId }) => ({ id: String(databaseId), store_id: storeId }));
  print(
    options,
    { provider: provider.url, key: provider.key, admin, token, database, locations: ids, page },
    "",
    `Provider   ${provider.url}, with the key ${provider.key}`,
    `Admin      ${admin}/, with the token ${token}`,
    ...(page ? [`Page       ${page.link} is that of ${page.address}`] : []),
    `Locations  ${locations.map(locationInWords).join(", ")}`,
    `Commands   ${variables} ${SELF} status`,
    "",
    `Ready, until Ctrl-C. In another terminal, try: ${SELF} trigger bad_reviews`,
    "",
  );
}
