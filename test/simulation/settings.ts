// Writes the readers and reports of a seed as settings, and as a sheet of people.

import { FILTERS } from "./terms.ts";

const COLUMNS = ["email", "locations", "alerts", "hours", "timezone", "remind_after", "only_after"];

/** It names each shop that it can see a row of, in tables that are limited in different ways. */
const TALLY = `
  SELECT 'Ran at ' || strftime('%Y-%m-%dT%H:%M:%fZ', 'now') AS ran, group_concat(store_id, '; ') AS shops
  FROM main.locations WHERE id IN (
    SELECT id FROM locations UNION SELECT location_id FROM reviews UNION SELECT location_id FROM changes
    UNION SELECT location_id FROM post_locations UNION SELECT location_id FROM open_alerts)`;

export const secondNameOf = (name) => `${name}-too`;

function addressesOf({ name, hasTwoAddresses }) {
  return [name, ...(hasTwoAddresses ? [secondNameOf(name)] : [])].map((each) => `${each}@example.com`);
}

function keysOf({ hours, timezone, filter }, { alerts, locations, remind_after, only_after }) {
  const waits = { remind_after: remind_after && `${remind_after}h`, only_after: only_after && `${only_after}h` };
  return { hours, timezone, alerts, locations, ...waits, ...FILTERS[filter]?.settings };
}

function destinationOf(reader) {
  const { name, type, terms } = reader;
  const address = type === "email" ? { to: addressesOf(reader) } : { url: `http://readers.invalid/${name}` };
  return { name, type, ...address, ...keysOf(terms, terms.rows[0]) };
}

/** A sheet cannot be empty, so it always has someone whose shop does not exist. */
export function sheetOf(readers, { separator, hasRowPerShop }) {
  const rowsOf = (person) =>
    person.terms.rows.flatMap(({ locations = ["all"], ...row }) =>
      (hasRowPerShop ? locations : [locations]).map((shops) => ({
        ...keysOf(person.terms, row),
        email: addressesOf(person),
        locations: shops,
      })),
    );
  const rows = readers.filter(({ type }) => type === "person").flatMap(rowsOf);
  const cellsOf = (row) => COLUMNS.map((column) => `"${row[column] ?? ""}"`);
  const lines = [COLUMNS, ...[...rows, { email: "nobody@example.com", locations: "X-0" }].map(cellsOf)];
  return lines.map((cells) => cells.join(separator)).join("\r\n");
}

function reportOf({ name, hours, timezone, to }, readers) {
  const names = readers
    .filter((reader) => to.includes(reader.name))
    .flatMap((reader) => (reader.type === "person" ? addressesOf(reader) : reader.name));
  return names.length > 0 ? { name, schedule: `0 ${hours} * * *`, timezone, to: names, query: TALLY } : [];
}

export function settingsOf(readers, { reports, hasOpenReport }) {
  const builtIn = hasOpenReport ? [{ name: "open", to: ["people"] }] : [];
  return {
    destination: readers.filter(({ type }) => type !== "person").map(destinationOf),
    report: [...builtIn, ...reports.flatMap((report) => reportOf(report, readers))],
  };
}
