import { randomUUID } from "node:crypto";
import type { Database } from "better-sqlite3";
import { desc } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { isOpen, standingAlerts } from "../../alerts/alert-log.ts";
import type { Config } from "../../config/config.ts";
import { LOG_TABLES } from "../../db/logs.ts";
import type { Stream } from "../../db/schema.ts";
import { Store } from "../../db/store.ts";
import { channelTo, type Destination, ignoredSettings, takesOnlyAlerts } from "../../delivery/destination.ts";
import { checkedMatcher } from "../../delivery/routing/filter.ts";
import { withPageLink } from "../../delivery/sending/page-link.ts";
import { AlertFilter } from "../../delivery/telling/alert-filter.ts";
import { ensureLinkKey, type LinkSigner } from "../../inbox/page-links.ts";
import { iso } from "../../lib/clock.ts";
import { messageOf, OperatorError } from "../../lib/errors.ts";
import { WORLD } from "../../lib/http-client.ts";
import { diagnosis } from "../../lib/no-answer.ts";
import { counted, numeral } from "../../lib/text.ts";
import { message } from "../../messages/message.ts";
import { CHANGE_TYPES } from "../../mirror/resources/index.ts";
import { diagnosedFailure, type Finding, failure, note, ok } from "./finding.ts";

const SAMPLE = 1000;

/** The mistakes that show even before there are rows to try. */
function whyNoChanges({ match = [] }: Destination, sqlite: Database, hasMirror: boolean): string[] {
  const remedy = 'or set stream = "events"';
  if (!hasMirror) return [`there are no changes while the mirror is off: set the API key, ${remedy}`];
  const fits = sqlite.prepare("SELECT 1 FROM json_each(?) WHERE value GLOB ?");
  return match
    .filter((glob) => !fits.get(JSON.stringify(CHANGE_TYPES), glob))
    .map((glob) => `no type of change matches "${glob}": use one such as "review.created", ${remedy}`);
}

/** A misspelt JSON key is valid SQL that matches nothing, so the filter is tried on real rows. */
function tryFilter(destination: Destination, stream: Stream, sqlite: Database): Finding[] {
  // Just after the backfill there is nothing but history, so that is tried too, even if it would not be sent.
  const matches = checkedMatcher(sqlite, { ...destination, backfill: true });
  const isSent = checkedMatcher(sqlite, destination);
  const table = LOG_TABLES[stream];
  const sample = drizzle(sqlite).select({ id: table.id }).from(table).orderBy(desc(table.id)).limit(SAMPLE).all();
  const errors: string[] = [];
  const matched = sample.filter(({ id }) => {
    try {
      return matches(id);
    } catch (error) {
      errors.push(messageOf(error));
      return false;
    }
  });
  const history = matched.filter(({ id }) => !isSent(id)).length;

  const about = `destination "${destination.name}"`;
  const count =
    `${about} matches ${numeral(matched.length)} of the last ${numeral(sample.length)} ${stream}` +
    (history > 0 ? `, counting ${numeral(history)} from the backfill, which it is not sent` : "");
  const typed = (["match", "where"] as const).filter((key) => destination[key] !== undefined);
  const isSuspect = matched.length === 0 && sample.length > 0 && typed.length > 0;
  const findings = [
    isSuspect
      ? note(`${count}: check the spelling in ${typed.join(" and ")}, unless no such thing has happened yet`)
      : ok(count),
  ];
  if (errors[0])
    findings.push(
      failure(`${about}: where fails on ${numeral(errors.length)} of them (${errors[0]}): guard that part`),
    );
  return findings;
}

function tryOnOpenAlerts(destination: Destination, sqlite: Database): Finding[] {
  // This throws if the `where` cannot be run at all.
  checkedMatcher(sqlite, destination);
  const store = new Store(sqlite, WORLD.clock);
  const filter = new AlertFilter(store, destination);
  const open = standingAlerts(store).filter(isOpen);
  const verdicts = open.map((alert) => filter.judge(alert));
  const passed = verdicts.filter((verdict) => verdict.leftOutBy === null);
  const errors = passed.flatMap((verdict) => verdict.failure ?? []);
  const taken = passed.length - errors.length;

  const about = `destination "${destination.name}"`;
  const count = `${about} takes ${numeral(taken)} of the ${counted(open.length, "open alert")}`;
  const part = verdicts.map(({ leftOutBy }) => leftOutBy).find((each) => each === "match" || each === "where");
  return [
    taken === 0 && part ? note(`${count}: check the spelling in ${part}, unless no such thing is open`) : ok(count),
    ...(errors[0] ? [failure(`${about}: on ${numeral(errors.length)} of them, ${errors[0]}: guard that part`)] : []),
  ];
}

export function checkFilter(destination: Destination, sqlite: Database, hasMirror: boolean): Finding[] {
  const { name, stream } = destination;
  // The sheet has no column for a filter that could be wrong.
  if (stream === "none" || destination.isPerson) return [];
  const about = `destination "${name}"`;
  const findings = takesOnlyAlerts(destination)
    ? tryOnOpenAlerts(destination, sqlite)
    : tryFilter(destination, stream, sqlite);
  if (stream === "changes")
    findings.push(...whyNoChanges(destination, sqlite, hasMirror).map((why) => note(`${about}: ${why}`)));

  return findings;
}

export function checkSettings(destination: Destination): Finding[] {
  const about = `destination "${destination.name}"`;
  return [
    ...(channelTo(destination).notes ?? []).map((text) => note(`${about} ${text}`)),
    ...ignoredSettings(destination).map((text) => note(`${about}: ${text}: remove it`)),
  ];
}

/** Logs in where a type can do that without sending anything. `tried` keeps it to once for each login. */
export async function checkLogin(destination: Destination, tried: Set<string>): Promise<Finding[]> {
  const { login, server } = channelTo(destination);
  if (!login || tried.has(login.key)) return [];
  tried.add(login.key);
  const error = await login.attempt(WORLD);
  const about = destination.isPerson ? "[mail]" : `destination "${destination.name}"`;
  return [
    error
      ? diagnosedFailure(`${about} cannot use ${server}`, error, "check its url")
      : ok(`${about} can use ${server}`),
  ];
}

/** `refused` holds the logins that have failed, as trying one again for each destination could get it locked. */
export async function sendTest(
  destination: Destination,
  instance: string,
  refused = new Set<string>(),
  signer?: LinkSigner,
): Promise<Finding> {
  const channel = channelTo(destination);
  const { login } = channel;
  const about = `destination "${destination.name}"`;
  if (login && refused.has(login.key)) return note(`${about} was sent nothing, as ${channel.server} cannot be used`);
  const test = message(`Test from ${instance}`, [`Destination "${destination.name}" is set up correctly.`]);
  const outcome = await channel.send(WORLD, {
    webhookId: `msg_${randomUUID()}`,
    instance,
    payload: () => JSON.stringify({ type: "test", timestamp: iso(WORLD.clock.now()), instance, data: {} }),
    message: () => withPageLink(test, signer, destination, WORLD.clock.now()),
  });
  if (login && outcome.kind === "unavailable") refused.add(login.key);
  if (outcome.kind !== "delivered")
    return diagnosedFailure(`${about} did not take a test message`, outcome.error, "check its settings");
  const missed = outcome.missed?.map(({ error }) => diagnosis(error).reason).join(", and ");
  return missed
    ? failure(`${about} took a test message, but ${missed}: check that address`)
    : ok(`${about} accepted a test message`);
}

/** Those that `--send` means. Without a name it leaves out the sheet, so that one check does not mail every manager. */
export function chosenBy(send: string | boolean | undefined, destinations: Destination[]): Destination[] {
  if (typeof send !== "string") return destinations.filter(({ isPerson }) => send && !isPerson);
  const named = destinations.find(({ name, isPerson }) => name === (isPerson ? send.toLowerCase() : send));
  if (named) return [named];
  throw new OperatorError(
    `there is no destination "${send}": give --send a destination's name, or an address in the sheet`,
  );
}

/** Sends each of the `chosen` a test message, and logs in once to each mail server that none of them uses. */
export async function tryDestinations(config: Config, chosen: Destination[]): Promise<Finding[]> {
  const { destination: all, name, pageUrl, database } = config;
  const findings: Finding[] = [];
  let signer: LinkSigner | undefined;
  try {
    if (pageUrl && chosen.some(({ isPerson }) => isPerson)) signer = { url: pageUrl, key: ensureLinkKey(database) };
  } catch (error) {
    findings.push(failure(`the test mail has no link: ${messageOf(error)}`));
  }
  const refused = new Set<string>();
  for (const destination of chosen) findings.push(await sendTest(destination, name, refused, signer));
  for (const destination of chosen) channelTo(destination).login?.end(WORLD);
  const tried = new Set(chosen.flatMap((destination) => channelTo(destination).login?.key ?? []));
  const logins = await Promise.all(all.map((destination) => checkLogin(destination, tried)));
  return [...findings, ...logins.flat()];
}
