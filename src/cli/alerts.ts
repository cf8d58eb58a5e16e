import { type Command, Option } from "commander";
import { callAdmin } from "../admin/client.ts";
import type { ListedAlert } from "../admin/routes/alerts.ts";
import { type Fate, someNames } from "../explain/schema.ts";
import { moment, shorten } from "../lib/text.ts";
import { adminOf, define, onRun, print, type Shared } from "./command.ts";
import { tableLines } from "./table.ts";

const HEAD = ["id", "opened (UTC)", "shop", "what", "told", "reminded", "owed", "record"];

function cellsOf({
  id,
  opened_at,
  location_name,
  store_id,
  shops,
  what,
  destinations,
  resource_id,
}: ListedAlert): string[] {
  const namesOf = (...outcomes: Fate["outcome"][]): string =>
    someNames(destinations.filter(({ outcome }) => outcomes.includes(outcome)).map(({ destination }) => destination));
  const reminded = destinations.filter(({ reminded_at }) => reminded_at).map(({ destination }) => destination);
  const shop = location_name ? `${location_name}${store_id ? ` (${store_id})` : ""}` : someNames(shops);
  const cells = [
    `${id}`,
    moment(opened_at),
    shop,
    shorten(what, 70),
    namesOf("delivered"),
    someNames(reminded),
    namesOf("waiting", "failed"),
  ];
  return [...cells, resource_id].map((cell) => cell || "-");
}

interface Options {
  location?: string;
  dismiss?: string;
  reopen?: string;
}

async function act(options: Shared, verb: "dismiss" | "reopen", id: string): Promise<void> {
  const path = `/v1/alerts/${encodeURIComponent(id)}/${verb}`;
  const answer = await callAdmin<{ count: number }>(adminOf(options), path, {});
  const state = `Alert ${id} ${answer.count > 0 ? "is now" : "was already"}`;
  print(
    options,
    answer,
    verb === "reopen" ? `${state} open.` : `${state} dismissed. To undo that, use --reopen ${id}.`,
  );
}

export function addAlerts(program: Command): void {
  const description = "List what is wrong with the shops now, and who has been told.";
  const command = define(program, "alerts", description, "alerts", "alerts --location KC-12", "alerts --dismiss 42")
    .option("--location <id>", "only this location, by its number or store id")
    .addOption(new Option("--dismiss <id>", "close this alert for everyone").conflicts(["location", "reopen"]))
    .addOption(new Option("--reopen <id>", "open a dismissed alert again").conflicts("location"));

  onRun<Options>(command, async (options) => {
    if (options.dismiss !== undefined) return act(options, "dismiss", options.dismiss);
    if (options.reopen !== undefined) return act(options, "reopen", options.reopen);
    const query = new URLSearchParams(options.location === undefined ? {} : { location: options.location });
    const page = await callAdmin<{ data: ListedAlert[]; behind: string | null }>(
      adminOf(options),
      `/v1/alerts?${query}`,
    );
    print(
      options,
      page,
      ...(page.behind ? [page.behind, ""] : []),
      ...(page.data.length > 0
        ? tableLines(page.data.map(cellsOf), HEAD)
        : [page.behind ? "No alerts are known." : "No alerts are open."]),
    );
  });
}
