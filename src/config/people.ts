// Turns each address in the sheet into an ordinary email destination.

import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { ALERT_NAMES } from "../alerts/kinds/index.ts";
import { alertKinds, type Destination, type Terms, TIMING_KEYS } from "../delivery/destination.ts";
import { mailboxesIn } from "../lib/addresses.ts";
import { OperatorError } from "../lib/errors.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import * as value from "../lib/setting-values.ts";
import { numeral, printable, shorten } from "../lib/text.ts";
import type { Sheet } from "./settings-file.ts";
import { type Column, type SheetRow, type SheetTable, tableIn } from "./sheet.ts";

const MAX_PEOPLE = 2000;

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

const pageUrl = value.webUrl
  .transform((text) => new URL(text))
  .refine(
    ({ protocol, hostname }) => protocol === "https:" || LOOPBACK.test(hostname),
    "must start with https://, because whoever sees a link can open that person's page",
  )
  .refine(
    ({ href, origin, pathname }) => href === origin + pathname,
    'must be only the public address of the receiver, such as "https://listings.example.com"',
  )
  .transform(({ href }) => href.replace(/\/+$/, ""));

/** Besides the first two, these are what an empty cell takes. */
export const peopleSettings = value.table({
  file: value.text,
  page_url: pageUrl.optional(),
  alerts: alertKinds.default(["bad_reviews", "flagged_reviews"]),
  ...TIMING_KEYS,
});

const EVERY_SHOP = /^all( (shops|stores|locations))?$/i;

/** A spreadsheet that takes an id for a number may show it as 1.8E+06, 1800289.00 or 1,800,289. */
const MANGLED_NUMBER = /^\d([.,]\d+)?e\+\d+$|^\d+[.,]0+$|^\d{1,2}([,. ]\d{3})+$/i;

/** What a row says besides the address and the shops. */
const preferences = z.object({ alerts: alertKinds, ...TIMING_KEYS }).partial();

type Preferences = z.output<typeof preferences>;

interface Person extends Pick<Preferences, "hours" | "timezone"> {
  /** The first row that has the address. */
  row: number;
  /** Rows that differ only in their shops are joined. */
  terms: Terms[];
}

export interface People {
  destinations: Destination[];
  /** A fault with no name could be about anyone. */
  faults: FaultyEntry[];
  ignoredColumns: string[];
}

function listIn(cell = ""): string[] {
  return cell.split(/[,;|\n]/).flatMap((each) => each.trim() || []);
}

/** Empty unless the whole cell is addresses. One with no dot in its domain is taken for a slip. */
function addressesIn(cell = ""): string[] {
  const addresses = mailboxesIn(cell).map(({ address }) => address.toLowerCase());
  return addresses.every((address) => /@.*\./.test(address)) ? addresses : [];
}

function locationsIn(cell = ""): string[] | undefined {
  const values = listIn(cell);
  // A slip must not show a manager every shop.
  if (values.length === 0) throw new OperatorError("locations is empty: give store ids, or write all for every shop");
  if (MANGLED_NUMBER.test(cell))
    throw new OperatorError(
      `locations is "${cell}", which a spreadsheet has made of a number: format that column as text, and type it again`,
    );
  if (values.length === 1 && EVERY_SHOP.test(values[0] ?? "")) return undefined;
  if (values.some((each) => EVERY_SHOP.test(each) || /^[?*]+$/.test(each)))
    throw new OperatorError(`locations is "${cell}": give store ids, or write only all for every shop`);
  return values;
}

function preferencesIn({ cells }: SheetRow, usual: Preferences): Preferences {
  const { email, locations, alerts, ...timing } = cells;
  const kinds = /^all$/i.test(alerts ?? "") ? ALERT_NAMES : listIn(alerts).map((kind) => kind.replace(/[ -]/g, "_"));
  const { data, error } = preferences.safeParse({ ...timing, ...(alerts && { alerts: kinds }) });
  const [issue] = error?.issues ?? [];
  if (issue) {
    const column = issue.path[0] as Column;
    throw new OperatorError(`${column} is "${cells[column]}", but ${issue.message.replace(" in quotes", "")}`);
  }
  const joined = { ...usual, ...data };
  return { ...joined, alerts: [...new Set(joined.alerts)].sort() };
}

/** Undefined is every shop. */
function allLocationsOf(terms: Terms[]): string[] | undefined {
  return terms.every((each) => each.locations)
    ? [...new Set(terms.flatMap((each) => each.locations ?? []))]
    : undefined;
}

/** Adds a row to what earlier rows have said of the same address. */
function withRow(earlier: Person | undefined, row: number, { hours, timezone, ...next }: Preferences & Terms): Person {
  const person = earlier ?? { row, hours, timezone, terms: [] };
  const differing = Object.entries({ hours, timezone }).filter(
    ([key, value]) => !isDeepStrictEqual(person[key as "hours"], value),
  );
  if (differing.length > 0)
    throw new OperatorError(
      `it has the address of row ${person.row}, but not the same ${differing.map(([key]) => key).join(" and ")}: make the two rows agree`,
    );
  const alike = person.terms.find((each) =>
    isDeepStrictEqual({ ...each, locations: null }, { ...next, locations: null }),
  );
  if (alike) alike.locations = allLocationsOf([alike, next]);
  else person.terms.push(next);
  return person;
}

function filterOf({ terms }: Person): Terms & Pick<Destination, "rows"> {
  if (terms.length === 1) return terms[0] as Terms;
  return {
    alerts: [...new Set(terms.flatMap((each) => each.alerts ?? []))].sort(),
    locations: allLocationsOf(terms),
    rows: terms,
  };
}

/** `addressTo` makes the destination for one address, with the mail server's settings. */
export function peopleIn(
  sheet: Sheet,
  { file, page_url, ...usual }: z.output<typeof peopleSettings>,
  addressTo: (address: string) => Destination,
): People {
  const unreadable = (fault: string): People => ({
    destinations: [],
    faults: [{ name: null, fault: `${sheet.path} ${fault}` }],
    ignoredColumns: [],
  });
  if ("fault" in sheet) return unreadable(sheet.fault);
  let table: SheetTable;
  try {
    table = tableIn(sheet.text);
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    return unreadable(error.message);
  }
  if (new Set(table.rows.flatMap(({ cells }) => addressesIn(cells.email))).size > MAX_PEOPLE)
    return unreadable(`has more than the limit of ${numeral(MAX_PEOPLE)} people: give a team one address`);

  const people = new Map<string, Person>();
  const faults: FaultyEntry[] = [];
  for (const row of table.rows) {
    const fail = (name: string | null, cause: string): void =>
      void faults.push({ name, fault: `${sheet.path} row ${row.number}: ${printable(cause)}` });
    const addresses = addressesIn(row.cells.email);
    if (addresses.length === 0) {
      const found = row.cells.email ? `is "${shorten(row.cells.email, 80)}"` : "is empty";
      fail(null, row.fault ?? `email ${found}: give an address such as ann@example.com, or delete the row`);
    }
    for (const address of addresses) {
      try {
        if (row.fault) throw new OperatorError(row.fault);
        const locations = locationsIn(row.cells.locations);
        people.set(address, withRow(people.get(address), row.number, { ...preferencesIn(row, usual), locations }));
      } catch (error) {
        if (!(error instanceof OperatorError)) throw error;
        fail(address, error.message);
      }
    }
  }

  const faulty = new Set(faults.map(({ name }) => name));
  const destinations = [...people]
    .filter(([address]) => !faulty.has(address))
    .map(([address, person]) => ({
      ...addressTo(address),
      ...filterOf(person),
      hours: person.hours,
      timezone: person.timezone,
      name: address,
      isPerson: true,
    }));
  return { destinations, faults, ignoredColumns: table.ignored };
}
