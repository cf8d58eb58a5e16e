import { unescape as percentDecoded } from "node:querystring";
import * as z from "zod";
import { mailboxesIn } from "../../../lib/addresses.ts";
import { isThisMachine } from "../../../lib/network.ts";
import * as value from "../../../lib/setting-values.ts";

export type Mailbox = z.output<typeof mailbox>;
export type Oauth = z.output<typeof oauth>;

/** A mail server, and who we are to it. */
export interface Account {
  url: z.output<typeof server>;
  from: Mailbox;
  /** Only for those who use the server in `[mail]`. */
  oauth?: Oauth | undefined;
}

/** Not `new URL`, so that the user and password may be typed as they are, with an `@`, a `#` or a `/` in them. */
const SERVER_URL = /^smtp(s?):\/\/(?:([^:]+):(.+)@)?(?:\[([\da-f:]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/i;
export const server = value.text.transform((url, context) => {
  const [, secure, user, pass = "", ipv6, name, port] = SERVER_URL.exec(url) ?? [];
  const host = (ipv6 ?? name ?? "").toLowerCase();
  if (!host || Number(port) > 65_535)
    context.addIssue("must be smtp:// or smtps://, then user:password@ if needed, the server, and at most a port");
  return {
    host,
    port: Number(port ?? (secure ? 465 : 587)),
    secure: Boolean(secure),
    auth: user ? { user: percentDecoded(user), pass: percentDecoded(pass) } : undefined,
  };
});

const EXAMPLES = 'such as "ann@example.com" or "Ann Lee <ann@example.com>"';
export const mailbox = value.text.transform((text, context) => {
  const [first, ...others] = mailboxesIn(text);
  if (!first || others.length > 0) context.addIssue(`must be one address, ${EXAMPLES}`);
  return first ?? z.NEVER;
});

const mailboxes = value.text
  .transform(mailboxesIn)
  .refine((found) => found.length > 0, `must be one address or several, ${EXAMPLES}`);

const TO = 'must be a list of one or more addresses, such as ["ann@example.com"]';
export const recipients = z
  .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(mailboxes, TO).min(1, TO))
  .transform((lists) => [...new Map(lists.flat().map((each) => [each.address.toLowerCase(), each])).values()]);

const oauth = value.table({
  token_url: value.webUrl.refine(
    (url) => !URL.canParse(url) || /^https:/i.test(url) || isThisMachine(new URL(url).hostname),
    "must start with https://, since the client secret is sent to it",
  ),
  client_id: value.text,
  client_secret: value.text,
  scope: value.text.optional(),
  user: value.text.optional(),
});

/** `[mail]`: the server for the people in the sheet, and for each email destination that names none. */
export const mailSettings = value.table({ url: server, from: mailbox, oauth: oauth.optional() });
