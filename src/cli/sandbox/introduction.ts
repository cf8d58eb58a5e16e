// What a sandbox says as it starts.
import type { Config } from "../../config.ts";
import { channelTo, isForPeople } from "../../delivery/destination.ts";
import type { SimLocation } from "../../simulator/bakery.ts";
import { shellWord } from "../../support/text.ts";
import type { Shared } from "../command.ts";
import { report, tableLines } from "../output.ts";
import { SELF, type Stage } from "../stage.ts";
import { shopInWords } from "./shops.ts";

const NO_DESTINATIONS =
  "There are no destinations, so nothing will be sent. Give --config a file with a [[destination]].";

export function tellDestinations(options: Shared, config: Config, secret: string): void {
  const destinations = config.destination.map((destination) => {
    const { name, type, stream, backfill } = destination;
    const isOurSecret = "secret" in destination && destination.secret === secret;
    const notes = [
      isForPeople(destination) && "marked [Test]",
      isOurSecret && `signed with ${secret}`,
      stream === "changes" && backfill && "gets the account's history first",
    ].filter(Boolean);
    return { name, type, to: channelTo(destination).audience, ...(isOurSecret && { secret }), notes: notes.join("; ") };
  });
  const reports = config.report.map(({ name, schedule, to }) => ({ name, schedule, to }));
  const rows = destinations.map(({ name, type, to, notes }) => [`  ${name}`, type, to, notes]);
  report(
    options,
    { destinations, reports },
    ...(rows.length > 0
      ? ["Messages about a made-up account will really be sent to:", ...tableLines(rows)]
      : [NO_DESTINATIONS]),
    ...reports.map(({ name, schedule, to }) => `The report ${shellWord(name)} (${schedule}) goes to ${to.join(", ")}.`),
  );
}

export function tellReady(options: Shared, stage: Stage, shops: SimLocation[], token: string): void {
  const { database, provider } = stage.config;
  const { admin } = stage.service.urls;
  const variables = `LISTINGSD_DB=${shellWord(database)} LISTINGSD_ADMIN_LISTEN=${new URL(admin).host} LISTINGSD_ADMIN_TOKEN=${token}`;
  const locations = shops.map(({ databaseId, storeId }) => ({ id: String(databaseId), store_id: storeId }));
  report(
    options,
    { provider: provider.url, key: provider.key, admin, token, database, locations },
    "",
    `Provider   ${provider.url}, with the key ${provider.key}`,
    `Admin      ${admin}/, with the token ${token}`,
    `Locations  ${shops.map(shopInWords).join(", ")}`,
    `Commands   ${variables} ${SELF} status`,
    "",
    `Ready, until Ctrl-C. In another terminal, try: ${SELF} trigger review.created --set rating=1`,
    "",
  );
}
