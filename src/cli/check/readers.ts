// Who hears about each shop, and which shops nobody hears about.

import { ALERT_NAMES } from "../../alerts/kinds/index.ts";
import type { Config } from "../../config/config.ts";
import type { Db } from "../../db/queries.ts";
import { type Destination, takesAlerts, takesKind, termsOf } from "../../delivery/destination.ts";
import { activeShops, isNamedIn, uncoveredShops, unknownLocations, withEveryShop } from "../../delivery/shops.ts";
import { duration, numeral } from "../../lib/text.ts";
import { type Finding, failure, folded, listing, note, ok } from "./finding.ts";

/** Its name, and whatever sets it apart from someone who is told of bad reviews at once. */
function readerInWords({ name, alerts, only_after, match, where, rows }: Destination): string {
  const remarks = [
    alerts && (rows || !alerts.includes("bad_reviews")) && `only ${alerts.join(", ")}`,
    only_after && `after ${duration(only_after)}`,
    (match || where) && "if its filter passes",
  ].filter(Boolean);
  return remarks.length > 0 ? `${name} (${remarks.join("; ")})` : name;
}

function readersByShop(db: Db, readers: Destination[]): Finding[] {
  // Until there is a mirror, the shops are known only as they were typed.
  const shops = activeShops({ db });
  const byShop = new Map<string, string[]>();
  for (const reader of readers) {
    if (!reader.locations) continue;
    const words = readerInWords(reader);
    const own = shops.filter((shop) => isNamedIn(reader.locations, shop)).map(({ id, store_id }) => store_id ?? id);
    for (const shop of shops.length > 0 ? own : reader.locations) {
      if (!byShop.has(shop)) byShop.set(shop, []);
      byShop.get(shop)?.push(words);
    }
  }
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...byShop]
    .sort(([a], [b]) => compare(a, b))
    .map(([shop, names]) => listing("ok", names, (list) => `alerts about ${shop} go to ${list}`));
}

function checkSheet({ sheet, destination }: Config): Finding[] {
  if (!sheet) return [];
  const people = destination.filter(({ isPerson }) => isPerson).length;
  const read = `${sheet.path} has ${numeral(people)} ${people === 1 ? "person" : "people"}`;
  const ignored = sheet.ignoredColumns.map((heading) => `"${heading}"`);
  const mayBeMeant = ignored.some((heading) => /mail|alert|remind|only|after|zone/i.test(heading));
  return [
    (mayBeMeant ? note : ok)(
      ignored.length > 0 ? `${read}, and these columns are ignored: ${ignored.join(", ")}` : read,
    ),
  ];
}

/** What would happen without anyone being told. */
function checkSilences(
  { destination, heartbeat, alerts: rules }: Config,
  readers: Destination[],
  standIns: Destination[],
): Finding[] {
  if (readers.length === 0) return [];
  const possible = ALERT_NAMES.filter((kind) => kind !== "flagged_reviews" || rules.words.length > 0);
  const untaken = possible.filter((kind) => !readers.some((reader) => takesKind(reader, kind)));
  const findings =
    untaken.length > 0
      ? [
          note(
            `no reader takes ${untaken.join(", ")}: add each that you want to the alerts of someone with no only_after`,
          ),
        ]
      : [];
  if (heartbeat?.url || destination.some(({ stream }) => stream === "problems")) return findings;
  const names = standIns.map(({ name }) => name);
  return [
    ...findings,
    names.length > 0
      ? listing("ok", names, (list) => `a problem that stops alerts is told after an hour to ${list}`)
      : note(
          'nobody would hear of a problem that stops alerts: give a reader every shop, add a destination with stream = "problems", or set heartbeat.url',
        ),
  ];
}

export function checkReaders(config: Config, db: Db): Finding[] {
  const { destination: destinations, sheet } = config;
  const readers = destinations
    .filter((each) => each.role === "reader" && takesAlerts(each))
    .flatMap((each) => termsOf(each).map((terms) => ({ ...each, ...terms })));
  const ofEveryShop = readers.filter((each) => !each.locations).map(readerInWords);
  const byShop = readersByShop(db, readers);
  const unknown = unknownLocations({ db }, destinations);
  const misspelt = unknown.flatMap(({ sentence, isMisspelt }) => (isMisspelt ? failure(sentence) : []));
  const unheardOf = unknown.flatMap(({ sentence, isMisspelt }) =>
    isMisspelt ? [] : note(`${sentence}: check its spelling`),
  );
  // Without a sheet, a `match` or `where` may be how the shops are shared out.
  const areShopsShared = sheet || (byShop.length > 0 && !readers.some(({ match, where }) => match || where));
  const uncovered = areShopsShared ? uncoveredShops({ db }, destinations) : [];
  const remedy = sheet ? "give each a row in the sheet" : "add each to a destination's locations";

  const standIns = withEveryShop(destinations);
  const findings = [
    ...checkSheet(config),
    ...checkSilences(config, readers, standIns),
    ...misspelt,
    ...folded(unheardOf, 3, (rest) => `${numeral(rest)} more name no location`),
  ];
  if (uncovered.length > 0)
    findings.push(
      listing(
        "note",
        uncovered,
        (list) =>
          `${standIns.length > 0 && sheet ? "only those who have every shop hear" : "nobody hears"} of bad reviews at ${list}: ${remedy}`,
      ),
    );
  const late = sheet
    ? uncoveredShops({ db }, destinations, { isAtOnce: true }).filter((shop) => !uncovered.includes(shop))
    : [];
  if (late.length > 0)
    findings.push(listing("note", late, (list) => `nobody hears at once of bad reviews at ${list}: ${remedy}`));
  if (ofEveryShop.length > 0)
    findings.push(listing("ok", ofEveryShop, (list) => `alerts about every shop go to ${list}`));
  return [...findings, ...folded(byShop, 3, (rest) => `${numeral(rest)} more shops have readers of their own`)];
}
