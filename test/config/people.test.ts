import { describe, expect, it } from "vitest";
import { parseAroundFaults, parseConfig } from "../../src/config/config.ts";
import { withSheet } from "../../src/config/settings-file.ts";
import { fileOf } from "../support/harness.ts";

const mail = { url: "smtp://me:pw@mail.example.com", from: "alerts@example.com" };
const settings = (sheet, more = {}) =>
  withSheet({ folder: "/", given: { mail, ...more, people: { file: fileOf(sheet), ...more.people } } });
const shopsOf = (sheet) =>
  Object.fromEntries(parseConfig(settings(sheet)).destination.map(({ name, locations }) => [name, locations ?? "all"]));
const faultsOf = (sheet, more) =>
  parseAroundFaults(settings(sheet, more)).held.destination.map(({ name, fault }) => [
    name,
    fault.replace(/^\/\S+ /, ""),
  ]);

it("makes an email destination of each address, with the usual values in its empty cells", () => {
  const sheet =
    'Name,Email,Locations,Alerts,Only after\nAnn,ann@example.com,KC-1,,\nBo,Bo@Example.com,all,"Broken connections; profile_changes",2 days\n';
  const config = parseConfig(settings(sheet, { people: { remind_after: "24h", timezone: "America/New_York" } }));
  const common = {
    type: "email",
    url: { host: "mail.example.com" },
    remind_after: 86_400_000,
    timezone: "America/New_York",
  };
  expect(config.destination).toMatchObject([
    {
      ...common,
      name: "ann@example.com",
      to: [{ address: "ann@example.com" }],
      locations: ["KC-1"],
      alerts: ["bad_reviews", "flagged_reviews"],
    },
    {
      ...common,
      name: "bo@example.com",
      locations: undefined,
      alerts: ["broken_connections", "profile_changes"],
      only_after: 172_800_000,
    },
  ]);
  expect(config.sheet.ignoredColumns).toEqual(["Name"]);
});

it.each([
  [
    "semicolons, a mark and a title",
    "\ufeffManagers 2026;\r\n;\r\nE-Mail;Store ID\r\na@example.com;KC-1, KC-2\r\n;\r\n",
  ],
  ["a space after each comma", 'email, locations, name\na@example.com, "KC-1, KC-2"\n'],
  ["its headings sorted among the rows", "a@example.com,KC-1\nemail,locations\na@example.com,KC-2"],
  ["tabs and a name before the address", "EMAIL\tlocation\nAnn <A@example.com>\tKC-1;KC-2"],
  [
    "a row for each shop, and the shop's name beside its id",
    "Location,Store id,email\nHarbor,KC-1,a@example.com\nMill,KC-2, a@example.com\u00a0\n",
  ],
  [
    "Excel's older encoding in a column that is ignored",
    Buffer.from('name,email,locations\nZo\u00eb,a@example.com,"KC-1\nKC-2"\n', "latin1"),
  ],
])("reads a sheet with %s", (_, sheet) => expect(shopsOf(sheet)).toEqual({ "a@example.com": ["KC-1", "KC-2"] }));

describe("a fault", () => {
  it.each([
    ["a@example.com,", "row 3: locations is empty"],
    ['a@example.com,KC-1"', "row 3: locations holds a quotation mark"],
    ['a@example.com,"all, except KC-2"', "or write only all"],
    ["a@example.com,????", "or write only all"],
    ["a@example.com,KC-1, KC-2,", "row 3: it has more cells than there are headings"],
    ["a@example.com,1.80029E+06", "format that column as text"],
    ["a@example.com,KC-1,nights", 'row 3: hours is "nights", but must be hours such as'],
    ["a@example.com,KC-1,,KC-2", "row 3: it has more cells than there are headings"],
    [
      "a@example.com,KC-1\na@example.com,KC-2,08:00-20:00",
      "row 4: it has the address of row 3, but not the same hours",
    ],
    ["a@example.com,M\u00fchle", 'row 3: locations holds a character that cannot be read: save it as "CSV UTF-8"'],
  ])("in the row %j holds only that person, and is refused by a reload", (rows, cause) => {
    const sheet = Buffer.from(`email,locations,hours\nb@example.com,all\n${rows}\n`, "latin1");
    expect(faultsOf(sheet)).toEqual([["a@example.com", expect.stringContaining(cause)]]);
    expect(parseAroundFaults(settings(sheet)).config.destination.map(({ name }) => name)).toEqual(["b@example.com"]);
    expect(() => parseConfig(settings(sheet))).toThrow(cause);
  });

  it.each([
    ["email,locations\nann,KC-1\n", 'row 2: email is "ann"'],
    ["email,locations\n", "has no rows"],
    [
      "email,locations\na@example.com,all\nemail,locations,only_after\nb@example.com,all,2d",
      "row 3 has other headings",
    ],
    ['email,locations,notes\na@example.com,all,"new\nb@example.com,KC-2,27"\n', "row 2 has a quotation mark"],
    ['email,locations\na@example.com,"KC-1\nb@example.com,KC-2\n', "row 2 has a quotation mark that is not closed"],
    [
      Buffer.from("email,locations\na@example.com,all", "utf16le"),
      'has no row with the headings email and locations: add them, and save it as "CSV UTF-8"',
    ],
    [`email,locations\n${"x".repeat(1e6)}`, "over the limit of 1 MB"],
    [
      `email,locations\n${Array.from({ length: 2001 }, (_, n) => `p${n}@example.com,all\n`).join("")}`,
      "limit of 2,000 people",
    ],
  ])("that could be about anyone holds all who are missing (%#)", (sheet, cause) => {
    expect(faultsOf(sheet)).toEqual([[null, expect.stringContaining(cause)]]);
  });

  it("in [mail] is one fault, however many depend on it", () => {
    const destination = [{ name: "office", type: "email", to: "office@example.com" }];
    const report = [{ name: "weekly", to: ["people", "office", "a@example.com"] }];
    const all = { mail: { ...mail, url: "mail.example.com" }, destination, report };
    expect(faultsOf("email,locations\na@example.com,all", all)).toEqual([
      [null, expect.stringContaining("mail.url must be smtp://")],
    ]);
    expect(parseAroundFaults(settings("", all)).held.report).toEqual([]);
  });
});
