// What the provider's records say of a connection: which site it is to, and whether it works.

import { isObject, type JsonObject, objectOf, textOf } from "../lib/json.ts";
import { capitalised, codeInWords } from "../lib/text.ts";

const SITES = [
  ...["Google", "Facebook", "Yelp", "Tripadvisor", "LinkedIn", "Pinterest", "Twitter", "Apple"],
  ...["Bing", "Instagram", "Trustpilot", "Foursquare", "OpenTable"],
];
/** Captures the "google" of "maps.google.com" and of "google.co.uk". */
const HOST = /^(?:[\w-]+\.)*?([\w-]+)\.(?:com?\.[a-z]{2}|[a-z]{2,})$/i;

/**
 * One spelling for an event's "google", an account's "GoogleAccount", a listing's "Google Maps" and a review's
 * "maps.google.com". A host that is not known stays a host.
 */
export function siteOf(name: unknown): string {
  const given = textOf(name)?.trim() ?? "";
  const [host, owner] = HOST.exec(given) ?? [];
  const words = owner?.toLowerCase() ?? codeInWords(given).replace(/ ?account$/, "");
  const known = SITES.find((site) => new RegExp(`(^| )${[...site].join(" ?")}( |$)`, "i").test(words));
  return known ?? host?.replace(/^www\./, "") ?? capitalised(words || "directory");
}

/** The severity is how much is taken away: 0 is nothing, 1 some of the shops, 2 the sign-in, and 3 the connection itself. */
const ACCOUNT_STATES = new Map<string, [severity: number, words: string]>([
  ["connected", [0, "is connected"]],
  ["match in progress", [0, "is being matched to its locations"]],
  ["connected locations issue", [1, "cannot reach some of its locations"]],
  ["connectivity issue", [1, "has a connection problem"]],
  ["connection issue", [1, "has a connection problem"]],
  ["expired", [2, "must sign in again, as its sign-in has expired"]],
  ["credentials invalidated", [2, "must sign in again, as its sign-in is no longer accepted"]],
  ["disconnected", [3, "is disconnected"]],
  ["not connected", [3, "is disconnected"]],
]);

/** `state` is a sentence such as "The account ann@example.com is disconnected." */
export function stateOfAccount(
  record: JsonObject,
  isRemoved = false,
): { site: string; severity: number; state: string } {
  const issue = textOf(record.connectivityIssue) || textOf(objectOf(record.connectivityIssue).issue);
  const status = codeInWords(textOf(record.status) ?? "unknown");
  const code =
    isRemoved || ACCOUNT_STATES.get(status)?.[0] === 3 ? "disconnected" : issue ? codeInWords(issue) : status;
  const [severity, words] = ACCOUNT_STATES.get(code) ?? [Number(Boolean(issue)), `reports "${code}"`];
  const state = `The account${textOf(record.email) ? ` ${record.email}` : ""} ${words}.`;
  return { site: siteOf(record.connectedAccountType ?? "unknown"), severity, state };
}

export function googleStatusIn({ googleVerificationStatus: given }: JsonObject): string {
  const { status, message } = isObject(given) ? given : { status: given, message: null };
  return [textOf(status) && codeInWords(String(status)), textOf(message)].filter(Boolean).join(", ");
}

/** The provider does not list the statuses, so this goes by what they say. */
export function isRefusedByGoogle(location: JsonObject): boolean {
  return /suspen|reject|fail|duplicat/i.test(googleStatusIn(location));
}
