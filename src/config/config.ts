// The whole of the settings, joined from the sections that each folder declares.

import * as z from "zod";
import { alertSettings } from "../alerts/review-rules.ts";
import { mailSettings } from "../delivery/channels/email/settings.ts";
import { type Destination, oneDestination } from "../delivery/destination.ts";
import { isPagePath, PAGE_PATH } from "../inbox/page-links.ts";
import { receiverSettings } from "../inbox/settings.ts";
import { type JsonObject, objectOf, textOf } from "../lib/json.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import * as value from "../lib/setting-values.ts";
import { backupSettings } from "../maintenance/backups.ts";
import { retentionPeriod } from "../maintenance/retention.ts";
import { providerSettings, sweepSettings } from "../mirror/settings.ts";
import { type Report, reportSettings } from "../reports/report.ts";
import { adminKeys, backupFolderIn, database, withPathsResolved } from "./main-thread.ts";
import { peopleIn, peopleSettings } from "./people.ts";
import { type Environment, holdsUnresolved, withoutUnresolved } from "./secrets.ts";
import { faultsIn, readSettings, type Settings, SettingsError } from "./settings-file.ts";

/** The sections in which any fault stops the workers. */
const sections = value.table({
  name: value.name.default("listingsd"),
  database,
  receiver: receiverSettings,
  provider: providerSettings.prefault({}),
  sweeps: sweepSettings.prefault({}),
  alerts: alertSettings.prefault({}),
  admin: value.table(adminKeys).prefault({}),
  heartbeat: value.table({ url: value.webUrl.optional() }).prefault({}),
  backup: backupSettings.prefault({}),
  retention: value
    .table({
      events: retentionPeriod.prefault("90d"),
      changes: retentionPeriod.prefault("365d"),
      deliveries: retentionPeriod.prefault("30d"),
    })
    .prefault({}),
  // These work and fail apart from the rest, and are parsed below.
  mail: z.unknown().optional(),
  people: z.unknown().optional(),
  destination: z.array(z.unknown(), "must be written [[destination]], with double brackets").default([]),
  report: z.array(z.unknown(), "must be written [[report]], with double brackets").default([]),
});

export interface Config extends Omit<z.output<typeof sections>, "mail" | "people" | "destination" | "report"> {
  /** The `[[destination]]`s, and then the people in the sheet. */
  destination: Destination[];
  report: Report[];
  /** The zone that people see, on the page and in messages. Schedules keep to `sweeps.timezone`. */
  timezone: string;
  /** `people.page_url`, with no slash at its end. */
  pageUrl: string | undefined;
  /** Null if the settings name no sheet. */
  sheet: { path: string; ignoredColumns: string[] } | null;
}

/** The entries whose settings are wrong. */
export type Held = Record<"destination" | "report", FaultyEntry[]>;

/** Refuses any fault. */
export function parseConfig(settings: Settings): Config {
  const { config, faults } = parse(settings);
  if (!config || faults.length > 0) throw new SettingsError(faults);
  return config;
}

/** Sets aside each destination, person and report that is at fault. It refuses any other fault. */
export function parseAroundFaults(settings: Settings): { config: Config; held: Held } {
  const { config, held, faults } = parse(settings);
  if (!config) throw new SettingsError(faults);
  return { config, held };
}

/** For a command that uses none of the secrets, such as `install`. */
export function loadConfig(path: string | undefined, environment: Environment): Config {
  return parseWithoutSecrets(readSettings(path, environment));
}

/** Passes over each key and destination whose variable is not set here, except in the section that is `needed`. */
export function parseWithoutSecrets(settings: Settings, needed?: "provider"): Config {
  const given = withoutUnresolved(settings.given, needed);
  // Stand-ins, so that the sheet and the reports are still checked. Nothing is sent with these settings.
  if (holdsUnresolved(settings.given.mail)) given.mail = { from: objectOf(given.mail).from, url: "smtp://localhost" };
  if (Array.isArray(given.destination))
    given.destination = given.destination.map((each) =>
      holdsUnresolved(each) ? { name: each.name, url: "http://localhost" } : each,
    );
  return parseConfig({ ...settings, given });
}

/** `config` is null if a section is at fault. */
function parse(settings: Settings): { config: Config | null; held: Held; faults: string[] } {
  const faults: string[] = [];
  const held: Held = { destination: [], report: [] };

  /** Undefined if the part at this path is at fault, which is then noted. */
  function parsePart<Parsed>(
    schema: z.ZodType<Parsed>,
    given: unknown,
    path: (string | number)[],
    holds?: FaultyEntry[],
  ): Parsed | undefined {
    const { data, error } = schema.safeParse(given, { reportInput: true });
    const found =
      error?.issues.flatMap((issue) => faultsIn({ ...issue, path: [...path, ...issue.path] }, settings)) ?? [];
    faults.push(...found);
    if (error) holds?.push({ name: path.length > 1 ? nameOf(given) : null, fault: found.join("; ") });
    return data;
  }

  function parseList<Entry extends { name: string }>(
    list: keyof Held,
    schema: z.ZodType<Entry>,
    entries: unknown[],
    taken: string[] = [],
  ): Entry[] {
    const names = new Set(taken);
    const unique = schema.refine(({ name }) => !names.has(name), {
      path: ["name"],
      message: "is used twice: give each its own",
    });
    return entries.flatMap((entry, index) => {
      const parsed = entry === AWAITS_MAIL ? undefined : parsePart(unique, entry, [list, index], held[list]);
      if (parsed) names.add(parsed.name);
      return parsed ?? [];
    });
  }

  const { given, sheet } = settings;
  const main = parsePart(sections, given, []);
  const needsMail = given.mail !== undefined || given.people !== undefined;
  const mail = needsMail ? parsePart(mailSettings, given.mail ?? {}, ["mail"], held.destination) : undefined;
  const hooksPath = main?.receiver.path ?? "/";
  // These count as faults of `[people]`, because a fault in `[receiver]` would lose webhooks.
  const besideReceiver = peopleSettings
    .refine(({ page_url }) => ![hooksPath, PAGE_PATH].some((path) => String(page_url).endsWith(path)), {
      path: ["page_url"],
      message: `must not end with ${hooksPath} or ${PAGE_PATH}: give only what comes before that`,
    })
    .refine(({ page_url }) => !page_url || !isPagePath(hooksPath), {
      path: ["page_url"],
      message: `needs ${PAGE_PATH} for itself, but receiver.path is under it: give that another path, such as "/webhooks"`,
    });
  const usual =
    given.people === undefined ? undefined : parsePart(besideReceiver, given.people, ["people"], held.destination);
  const withOauth = (destination: Destination): Destination => Object.assign(destination, { oauth: mail?.oauth });

  const addressTo = (address: string): Destination =>
    withOauth(oneDestination.parse(withMail({ name: "person", type: "email", to: [address] }, given.mail)));
  const people = mail && usual && sheet ? peopleIn(sheet, usual, addressTo) : undefined;
  held.destination.push(...(people?.faults ?? []));
  faults.push(...new Set(people?.faults.map(({ fault }) => fault)));
  const addresses = [...(people?.destinations ?? []), ...(people?.faults ?? [])].flatMap(({ name }) => name ?? []);

  const entries = listIn(given.destination);
  const completed = entries.map((entry) =>
    needsMail && lacksMail(entry) ? (mail ? withMail(entry, given.mail) : AWAITS_MAIL) : entry,
  );
  const usesMailUrl = new Set(entries.filter((entry) => lacksMail(entry) && entry.url === undefined).map(nameOf));
  const destinations = parseList("destination", oneDestination, completed, addresses).map((each) =>
    usesMailUrl.has(each.name) ? withOauth(each) : each,
  );

  // A report may name a destination that is at fault, so the names are taken from the settings as they were written.
  const isSheetWhole = people?.faults.every(({ name }) => name !== null);
  const audience = {
    destinations: entries.flatMap((entry) => nameOf(entry) ?? []),
    people:
      given.people === undefined ? null : { addresses: isSheetWhole ? addresses : null, timezone: usual?.timezone },
  };
  const report = parseList("report", reportSettings(audience), listIn(given.report));
  if (!main) return { config: null, held, faults };

  const { mail: _mail, people: _people, ...rest } = withPathsResolved(main, settings.folder);
  const timezone = (objectOf(given.sweeps).timezone === undefined && usual?.timezone) || main.sweeps.timezone;
  const config: Config = {
    ...rest,
    timezone,
    backup: { ...main.backup, folder: backupFolderIn(settings) },
    destination: [...destinations, ...(people?.destinations ?? [])].map((each) => ({
      ...each,
      // A destination's `hours` are a schedule too.
      timezone: each.timezone ?? (each.hours ? main.sweeps.timezone : timezone),
    })),
    report,
    pageUrl: usual?.page_url,
    sheet: sheet ? { path: sheet.path, ignoredColumns: people?.ignoredColumns ?? [] } : null,
  };
  return { config, held, faults };
}

/** Stands for a destination that cannot be judged until `[mail]` is mended. That section's fault holds it. */
const AWAITS_MAIL = Symbol();

function listIn(given: unknown): unknown[] {
  return Array.isArray(given) ? given : [];
}

function nameOf(entry: unknown): string | null {
  return textOf(objectOf(entry).name)?.trim() || null;
}

function lacksMail(entry: unknown): entry is JsonObject {
  const { type, url, from } = objectOf(entry);
  return textOf(type)?.trim().toLowerCase() === "email" && (url === undefined || from === undefined);
}

function withMail(entry: JsonObject, mail: unknown): JsonObject {
  const { url, from } = objectOf(mail);
  return { url, from, ...entry };
}
