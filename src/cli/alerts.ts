import type { Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import type { ListedAlert } from "../admin/routes/alerts.ts";
import { type Fate, someNames } from "../explain/schema.ts";
import { moment, shorten } from "../lib/text.ts";
import { adminOf, define, onRun, print } from "./command.ts";
import { tableLines } from "./table.ts";

const HEAD = ["opened (UTC)", "shop", "what", "told", "reminded", "owed", "record"];

function cellsOf({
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
    moment(opened_at),
    shop,
    shorten(what, 70),
    namesOf("delivered"),
    someNames(reminded),
    namesOf("waiting", "failed"),
  ];
  return [...cells, resource_id].map((cell) => cell || "-");
}

export function addAlerts(program: Command): void {
  const description = "List what is wrong with the shops now, and who has been told.";
  const command = define(program, "alerts", description, "alerts", "alerts --location KC-12").option(
    "--location <id>",
    "only this location, by its number or store id",
  );

  onRun<{ location?: string }>(command, async (options) => {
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
