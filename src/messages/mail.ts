// What a mail says, in text and in HTML that fits a phone.

import type { SendMailOptions } from "nodemailer";
import type { Cell } from "../db/tables/logs.ts";
import { csvOf } from "../lib/csv.ts";
import { counted, numeral, shorten } from "../lib/text.ts";
import { anchor, withEntities } from "./markup.ts";
import type { Message } from "./message.ts";
import { cellText, isLink, labelOf } from "./reports.ts";

type Table = NonNullable<Message["table"]>;

const SHOWN_ROWS = 50;
/** A table with more columns, or with longer values, does not fit a phone. Each of its rows becomes a card. */
const MAX_COLUMNS = 4;
const SHORT_VALUE = 30;
const RULED = "border-top:1px solid #ddd";

function cellHtml(cell: Cell | undefined): string {
  return withEntities(cellText(cell ?? ""));
}

function isShort(column: string, cell: Cell | undefined): boolean {
  return !isLink(column, cell ?? null) && cellText(cell ?? "").length <= SHORT_VALUE;
}

function gridHtml(columns: string[], rows: Cell[][]): string {
  const headings = columns.map((column) => `<th align="left">${withEntities(labelOf(column))}</th>`);
  const body = rows.map(
    (row) => `<tr valign="top" style="${RULED}">${row.map((cell) => `<td>${cellHtml(cell)}</td>`).join("")}</tr>`,
  );
  return `<table width="100%" cellpadding="4" style="border-collapse:collapse;font-size:15px">
<tr valign="top">${headings.join("")}</tr>
${body.join("\n")}
</table>`;
}

/** The first value as a heading, a line for each text, one for all the figures, and then the links. */
function cardHtml(columns: string[], row: Cell[]): string {
  const texts: string[] = [];
  const figures: string[] = [];
  const links: string[] = [];
  for (const [index, column] of columns.entries()) {
    const cell = row[index] ?? "";
    if (cell === "") continue;
    const label = withEntities(labelOf(column));
    const labelled = `<span style="color:#70757a">${label}:</span> ${cellHtml(cell)}`;
    if (isLink(column, cell) && URL.canParse(`${cell}`)) {
      const site = withEntities(new URL(`${cell}`).hostname);
      links.push(anchor(`${cell}`, `Open on ${site}`, "display:inline-block;padding:8px 0"));
    } else if (index === 0) {
      // A number means nothing without its label.
      texts.push(`<strong>${typeof cell === "string" ? cellHtml(cell) : labelled}</strong>`);
    } else (typeof cell === "number" ? figures : texts).push(labelled);
  }
  const lines = [...texts, figures.join(" · "), ...links].filter(Boolean);
  return `<div style="${RULED};padding:12px 0">${lines.map((line) => `<div>${line}</div>`).join("")}</div>`;
}

function tableHtml(table: Table): string {
  const { columns, rows } = table;
  const shown = rows.slice(0, SHOWN_ROWS);
  const fits =
    columns.length <= MAX_COLUMNS && shown.every((row) => columns.every((column, at) => isShort(column, row[at])));
  const cut = rows.length > shown.length ? `These are the first ${shown.length} of ${numeral(rows.length)} rows. ` : "";
  return `${fits ? gridHtml(columns, shown) : shown.map((row) => cardHtml(columns, row)).join("\n")}
<p>${cut}${withEntities(attachmentNote(table))}</p>`;
}

function attachmentNote({ rows, filename }: Table): string {
  return `The attached ${filename} has ${counted(rows.length, "row")}.`;
}

/** The styles are inline, because many mail programs drop a style sheet. */
function htmlOf({ title, lines, notice, link, urgent, table }: Message, footer: string): string {
  const paragraphs = lines.map((line) => `<p dir="auto" style="margin:8px 0">${withEntities(line)}</p>`);
  const button =
    "display:inline-block;padding:12px 28px;border-radius:6px;background:#1a56c4;color:#fff;text-decoration:none";
  return `<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1"></head>
<body><div style="max-width:600px;margin:auto;padding:8px;font:16px/1.45 system-ui,Arial,sans-serif;overflow-wrap:anywhere">
<h1 style="font-size:20px;line-height:1.3${urgent ? ";color:#c5221f" : ""}">${withEntities(title)}</h1>
${table ? (notice ? paragraphs[0] : "") + tableHtml(table) : paragraphs.join("\n")}
${link ? `<p style="margin:20px 0">${anchor(link, "Open", button)}</p>` : ""}
<p style="font-size:13px;color:#70757a">${withEntities(footer)}</p>
</div></body></html>`;
}

export function mailOf(
  told: Message,
  instance: string,
): Pick<SendMailOptions, "subject" | "text" | "html" | "attachments"> {
  const { title, lines, link, table } = told;
  const footer = `Sent by ${instance}`;
  return {
    // A mail program would decode whatever follows "=?" in a header.
    subject: shorten(title, 200).replaceAll("=?", "= ?"),
    text: [title, lines.join("\n"), table && attachmentNote(table), link, footer].filter(Boolean).join("\n\n"),
    html: htmlOf(told, footer),
    attachments: table ? [{ filename: table.filename, content: csvOf(table.columns, table.rows) }] : [],
  };
}
