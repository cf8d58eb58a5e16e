import { unescape as percentDecoded } from "node:querystring";
import type { NodemailerError, SendMailOptions } from "nodemailer";
import * as z from "zod";
import type { Cell } from "../../db/tables/logs.ts";
import { HOUR, MINUTE, SECOND } from "../../lib/clock.ts";
import { csvOf } from "../../lib/csv.ts";
import type { World } from "../../lib/http-client.ts";
import { isThisMachine, trust } from "../../lib/network.ts";
import { noAnswerWith } from "../../lib/no-answer.ts";
import * as value from "../../lib/setting-values.ts";
import { counted, numeral, shorten } from "../../lib/text.ts";
import type { Message } from "../../messages/message.ts";
import { cellText, isLink, labelOf } from "../../messages/reports.ts";
import {
  ANSWER_TIMEOUT_MS,
  anchor,
  type Channel,
  channelType,
  type Letter,
  type Outcome,
  type Rate,
  withEntities,
} from "./channel.ts";

/** Under the 30 a minute that Microsoft 365 allows. */
const SERVER: Rate = { burst: 1, everyMs: 2.5 * SECOND };
/** Trying a refused login every minute could get the account locked. */
const REFUSAL_PAUSE_MS = 5 * MINUTE;
const SHOWN_ROWS = 50;
/** A wider table does not fit a phone, so each of its rows becomes a list. */
const MAX_COLUMNS = 4;

type Server = z.output<typeof server>;
type Mailbox = z.output<typeof mailbox>;
type Failure = Exclude<Outcome, { kind: "delivered" }>;
type Table = NonNullable<Message["table"]>;

/** Not `new URL`, so that the user and password may be typed as they are, with an `@`, a `#` or a `/` in them. */
const SERVER_URL = /^smtp(s?):\/\/(?:([^:]+):(.+)@)?(?:\[([\da-f:]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/i;
const server = value.text.transform((url, context) => {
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

const mailbox = value.text.transform((text, context) => {
  const [, name = "", address = text] = /^"?(.*?)"?\s*<(.*)>$/.exec(text) ?? [];
  if (!/^[^\s@<>(),;:"]+@[^\s@<>(),;:"]+$/.test(address))
    context.addIssue('must be one address, such as "ann@example.com" or "Ann Lee <ann@example.com>"');
  return { name, address };
});

const TO = 'must be a list of one or more addresses, such as ["ann@example.com"]';
const recipients = z.preprocess(
  (given) => (typeof given === "string" ? given.split(/(?<=@[^,;]*)[,;]/) : given),
  z.array(mailbox, TO).min(1, TO),
);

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

function cellHtml(column: string, cell: Cell): string {
  return isLink(column, cell) ? anchor(String(cell)) : withEntities(cellText(cell ?? ""));
}

function tableHtml(table: Table): string {
  const { columns, rows } = table;
  const labels = columns.map((column) => withEntities(labelOf(column)));
  const row = (cells: string[], style = ""): string => `<tr valign="top"${style}>${cells.join("")}</tr>`;
  const ruled = ' style="border-top:1px solid #ddd"';
  const narrow = (cells: string[]): string =>
    row(
      cells.map((cell) => `<td>${cell}</td>`),
      ruled,
    );
  const wide = ([first, ...rest]: string[]): string =>
    row([`<th colspan="2" align="left" style="padding-top:16px">${labels[0]}: ${first}</th>`]) +
    rest
      .map((cell, index) => cell && row([`<td width="45%">${labels[index + 1]}</td><td>${cell}</td>`], ruled))
      .join("");
  const shown = rows
    .slice(0, SHOWN_ROWS)
    .map((cells) => columns.map((column, index) => cellHtml(column, cells[index] ?? null)));
  const body =
    columns.length > MAX_COLUMNS
      ? shown.map(wide)
      : [row(labels.map((label) => `<th align="left">${label}</th>`)), ...shown.map(narrow)];
  const cut = rows.length > shown.length ? `These are the first ${shown.length} of ${numeral(rows.length)} rows. ` : "";
  return `<table width="100%" cellpadding="4" style="border-collapse:collapse;font-size:15px">${body.join("\n")}</table>
<p>${cut}${withEntities(attachmentNote(table))}</p>`;
}

function attachmentNote({ rows, filename }: Table): string {
  return `The attached ${filename} has ${counted(rows.length, "row")}.`;
}

/** The styles are inline, because many mail programs drop a style sheet. */
function htmlOf({ title, lines, link, urgent, table }: Message, footer: string): string {
  const paragraphs = lines.map((line) => `<p dir="auto" style="margin:8px 0">${withEntities(line)}</p>`);
  const button =
    "display:inline-block;padding:12px 28px;border-radius:6px;background:#1a56c4;color:#fff;text-decoration:none";
  return `<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1"></head>
<body><div style="max-width:600px;margin:auto;padding:8px;font:16px/1.45 system-ui,Arial,sans-serif;overflow-wrap:anywhere">
<h1 style="font-size:20px;line-height:1.3${urgent ? ";color:#c5221f" : ""}">${withEntities(title)}</h1>
${table ? tableHtml(table) : paragraphs.join("\n")}
${link ? `<p style="margin:20px 0">${anchor(link, "Open", button)}</p>` : ""}
<p style="font-size:13px;color:#70757a">${withEntities(footer)}</p>
</div></body></html>`;
}

function mailOf({ message, instance, webhookId }: Letter, from: Mailbox, to: Mailbox[]): SendMailOptions {
  const told = message();
  const { title, lines, link, table } = told;
  const footer = `Sent by ${instance}`;
  return {
    from,
    to,
    messageId: `<${webhookId}@${from.address.split("@")[1]}>`,
    // A mail program would decode whatever follows "=?" in a header.
    subject: shorten(title, 200).replaceAll("=?", "= ?"),
    headers: { "Auto-Submitted": "auto-generated" },
    text: [title, lines.join("\n"), table && attachmentNote(table), link, footer].filter(Boolean).join("\n\n"),
    html: htmlOf(told, footer),
    attachments: table ? [{ filename: table.filename, content: csvOf(table.columns, table.rows) }] : [],
  };
}

function transportTo(world: World, server: Server) {
  const isRemote = !isThisMachine(server.host);
  return world.mailer({
    ...server,
    // Otherwise the password goes in the clear to a server that offers no STARTTLS.
    requireTLS: isRemote && server.auth !== undefined,
    // A mail server on this machine seldom has a certificate for that name, and nobody can come between.
    tls: isRemote ? trust() : { rejectUnauthorized: false },
    dnsTimeout: ANSWER_TIMEOUT_MS,
    connectionTimeout: ANSWER_TIMEOUT_MS,
    greetingTimeout: ANSWER_TIMEOUT_MS,
    socketTimeout: MINUTE,
  });
}

/** Such as "SMTP 550 5.1.1". The words after the codes may echo the login. */
function codesOf({ response = "" }: NodemailerError): string {
  return `SMTP ${/^\d{3}([ -]\d\.\d+\.\d+)?/.exec(response)?.[0].replace("-", " ")}`;
}

function isTemporary({ responseCode = 0 }: NodemailerError): boolean {
  return responseCode < 500;
}

function refusalOf(errors: NodemailerError[]): string {
  return `the server refused ${errors.map((error) => `${error.recipient} (${codesOf(error)})`).join(", ")}`;
}

function outcomeOf(failure: NodemailerError): Failure {
  const { code, command = "", responseCode, rejectedErrors, originalCode } = failure;
  const pause = (error: string, waitMs: number | null = null): Failure => ({ kind: "unavailable", error, waitMs });
  if (code === "ETLS" && !originalCode) return pause("no encrypted connection (the server must offer STARTTLS)");
  if (!responseCode) return pause(noAnswerWith(code === "EDNS" ? code : (originalCode ?? String(code))).message);

  const codes = codesOf(failure);
  if (codes.endsWith(" 5.4.5")) return pause(`${codes}: the day's allowance of mail is used up`, HOUR);
  if (responseCode === 421) return pause(codes);
  if (rejectedErrors) return { kind: isTemporary(failure) ? "failed" : "gone", error: refusalOf(rejectedErrors) };
  if (command === "DATA" || responseCode === 552)
    return { kind: isTemporary(failure) ? "failed" : "bad", error: codes };
  if (isTemporary(failure)) return pause(codes);
  const refused = code === "EAUTH" ? "the user or password in url" : "the sender: check from, and the login in url";
  return pause(`${codes}: the server refused ${refused}`, REFUSAL_PAUSE_MS);
}

async function whyNoLogin(world: World, server: Server): Promise<string | null> {
  const transport = await transportTo(world, server);
  return transport.verify().then(
    () => null,
    (failure) => outcomeOf(failure).error,
  );
}

function open({ url: server, from, to }: { url: Server; from: Mailbox; to: Mailbox[] }): Channel {
  const everyone = to.map(({ address }) => address);
  const place = `${server.host}:${server.port}`;
  /** For each mail that has reached only some of its recipients, those whom the server asked us to try later. */
  const deferred = new Map<string, string[]>();

  async function send(world: World, letter: Letter, signal?: AbortSignal): Promise<Outcome> {
    const owed = deferred.get(letter.webhookId);
    const mail = { ...mailOf(letter, from, to), envelope: { from: from.address, to: owed ?? everyone }, signal };
    const transport = await transportTo(world, server);
    let refused: NodemailerError[];
    try {
      refused = (await transport.sendMail(mail)).rejectedErrors ?? [];
    } catch (error) {
      const failure = error as NodemailerError;
      if (!owed || !failure.rejectedErrors) return outcomeOf(failure);
      refused = failure.rejectedErrors;
    }
    const later = refused.filter(isTemporary).map(({ recipient = "" }) => recipient);
    if (later.length > 0) {
      deferred.set(letter.webhookId, later);
      return { kind: "failed", error: refusalOf(refused), reachedSome: true };
    }
    deferred.delete(letter.webhookId);
    return { kind: "delivered", shortfall: refused.length > 0 ? refusalOf(refused) : undefined };
  }

  return {
    // Without the password: unlike a webhook's URL, one could be guessed from even a short hash.
    identity: [place, server.auth?.user, ...everyone.map((address) => address.toLowerCase()).sort()].join(" "),
    audience: everyone.join(", "),
    rates: [SERVER],
    server: place,
    send,
    login: { key: JSON.stringify(server), attempt: (world) => whyNoLogin(world, server) },
  };
}

export const email = channelType({
  reader: "person",
  takesWholeTables: true,
  keys: { url: server, from: mailbox, to: recipients },
  open,
});
