// A mail server's refusal, as the operator reads it. The step at which it came decides what waits. Its words choose only
// the remedy and the length of a pause.

import type { NodemailerError } from "nodemailer";
import { HOUR, MINUTE } from "../../../lib/clock.ts";
import { noAnswerWith, withRemedy } from "../../../lib/no-answer.ts";
import { type Outcome, quoted } from "../channel.ts";
import type { Account } from "./settings.ts";

export type Failure = Exclude<Outcome, { kind: "delivered" }>;

/** Trying a refused login or address every minute could get the account locked, or the machine banned. */
export const REFUSAL_PAUSE_MS = 5 * MINUTE;

const ALLOWANCE_SPENT = /^5\d\d[ -]5\.4\.5\b/;
const NO_SUCH_ADDRESS =
  /^5(?!.*\bsender\b)(\d\d[ -]5\.1\.([1236]|10)\b|.*(user unknown|unknown user|no such (user|mailbox)))/is;

/** The first row that matches applies. */
const REMEDIES: [RegExp, string][] = [
  [ALLOWANCE_SPENT, "wait for the next day's allowance of mail, or use a server that allows more"],
  [/^5\d\d[ -]5\.7\.(139|30)\b|^504[ -]5\.7\.4\b/, "put the server in [mail], and log in with mail.oauth"],
  [/^534[ -]5\.7\.9\b/, "make an app password, and put that in url"],
  [/^535/, "correct the user and password in url"],
  [
    /^530|^5\d\d[ -]5\.7\.57\b|authentication (is )?required/i,
    "log in, with a url such as smtp://user:password@server",
  ],
  [/\b(helo|ehlo|client host)\b/i, "have the server allow this machine's address, and the domain in from"],
  [
    /^5\d\d[ -]5\.7\.(2[0-7]|509|515)\b|\b(DMARC|SPF|DKIM)\b/i,
    "set up SPF and DKIM for the domain in from, or change from",
  ],
  [/^5\d\d[ -]5\.(2\.252|7\.60|1\.[78])\b|SendAs|\bsender\b|not verified/i, "change from, or let the login send as it"],
  [/\brelay/i, "put a login in url, or have the server relay for this machine"],
];
const TOKEN_REMEDY =
  "check mail.oauth.user and scope. In Microsoft 365, turn on SMTP AUTH for the mailbox, and give the app SMTP.SendAsApp, a service principal in Exchange and access to the mailbox";

export function serverPause(error: string, waitMs: number | null = null): Failure {
  return { kind: "unavailable", error, waitMs, isServerWide: true };
}

export function isNoSuchAddress({ response = "" }: NodemailerError): boolean {
  return NO_SUCH_ADDRESS.test(response);
}

/** The server's own words, and a remedy if they suggest one. */
export function inWords({ code, response = "" }: NodemailerError, { url, from, oauth }: Account, token = ""): string {
  const { user = oauth ? (oauth.user ?? from.address) : "", pass = "" } = url.auth ?? {};
  const login = [user, pass, token, `\0${user}\0${pass}`, `user=${user}\x01auth=Bearer ${token}\x01\x01`];
  const secrets = login.flatMap((each) => [each, Buffer.from(each).toString("base64")]);
  // Each line of a long answer repeats the codes.
  const words = `SMTP ${quoted(response.replace(/\s*\n\d{3}[ -](\d\.\d+\.\d+ )?/g, " "), secrets).replace(/^(\d{3})-/, "$1 ")}`;
  const remedy = oauth && code === "EAUTH" ? TOKEN_REMEDY : REMEDIES.find(([said]) => said.test(response))?.[1];
  return remedy ? withRemedy(words, remedy) : words;
}

function whyNoAnswer({ code, originalCode, message }: NodemailerError): string {
  if (message.startsWith("Greeting never received"))
    return withRemedy("the server sent no greeting", "if its port speaks TLS from the start, begin url with smtps://");
  if (code === "ETLS" && !originalCode)
    return withRemedy(
      "no encrypted connection (the server must offer STARTTLS)",
      "use a port that does, often 587, or 465",
    );
  if (code === "EPROTOCOL") return withRemedy("the answer is not SMTP", "check the port in url, which is often 587");
  return noAnswerWith(originalCode ?? String(code)).message;
}

/** For anything but a refusal of addresses. */
export function outcomeOf(failure: NodemailerError, account: Account, token?: string): Failure {
  const { code, command, response = "", responseCode } = failure;
  if (!responseCode || code === "ETLS") return serverPause(whyNoAnswer(failure));
  const error = inWords(failure, account, token);
  const waitMs = ALLOWANCE_SPENT.test(response) ? HOUR : null;
  if (command === "DATA") return { kind: "refused", error, waitMs };
  return serverPause(error, waitMs ?? (responseCode >= 500 ? REFUSAL_PAUSE_MS : null));
}
