// What a mail says, in text and in HTML that fits a phone.

import type { SendMailOptions } from "nodemailer";
import type { Cell } from "../db/tables/logs.ts";
import { csvOf } from "../lib/csv.ts";
import { counted, numeral, printable, shorten } from "../lib/text.ts";
import { siteOf } from "../provider/connections.ts";
import { DASHBOARD } from "../provider/ids.ts";
import { anchor, withEntities } from "./markup.ts";
import { type Block, type Message, webLink } from "./message.ts";
import { cellText, isLink, labelOf } from "./reports.ts";

type Table = NonNullable<Message["table"]>;

const SHOWN_ROWS = 50;
/** A table with more columns, or with longer values, does not fit a phone. Each of its rows becomes a card. */
const MAX_COLUMNS = 4;
const SHORT_VALUE = 30;
const LONGEST_SUBJECT = 200;
const LONGEST_PREVIEW = 200;

// Greys are translucent and text has no colour of its own, so that both suit a light or a dark background.
const RULED = "border-top:1px solid #8885";
const QUIET = "opacity:.72";
const SMALL_LINK = "display:inline-block;padding:8px 0";
const BUTTON =
  "display:inline-block;padding:12px 24px;border-radius:6px;background:#1f62d6;color:#fff;font-weight:600;text-decoration:none";

/** On a phone, a row's name takes a line of its own above its figures. Without this sheet, the table still fits. */
const NARROW_TABLES = `@media (max-width:480px){
.figures,.figures tbody,.figures tr,.figures .name{display:block!important}
.figures .name{padding-bottom:0!important;font-weight:600!important}
.figures .corner{display:none!important}
.figures .figure{display:inline-block!important;box-sizing:border-box;width:20%!important;padding:2px 2px 8px 0!important;text-align:left!important;vertical-align:top}
.figures th.figure{font-size:11px;padding-right:0!important}
}`;

/** Blanks that keep a mail program from filling the rest of the preview with the heading. */
const PREVIEW_FILLER = "&#847;&zwnj;&nbsp;".repeat(60);

const linesOf = (text: string): string[] => text.split(/\r?\n/).map(printable);
const textHtml = (text: string): string => linesOf(text).map(withEntities).join("<br>");

function openingOf(link: string): string {
  return link === DASHBOARD ? "Open the Listings dashboard" : `Open on ${siteOf(new URL(link).hostname)}`;
}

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
    const labelled = `<span style="${QUIET}">${label}:</span> ${cellHtml(cell)}`;
    if (isLink(column, cell) && URL.canParse(`${cell}`)) {
      links.push(anchor(`${cell}`, textHtml(openingOf(`${cell}`)), SMALL_LINK));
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
  const cut = rows.length > shown.length && `These are the first ${shown.length} of ${numeral(rows.length)} rows.`;
  const body = fits ? gridHtml(columns, shown) : shown.map((row) => cardHtml(columns, row)).join("\n");
  return body + (cut ? paragraphHtml(cut) : "");
}

function attachmentNote({ rows, filename }: Table): string {
  return `The attached ${filename} has ${counted(rows.length, "row")}.`;
}

function paragraphHtml(text: string, style = ""): string {
  return `<p dir="auto" style="margin:8px 0;${style}">${textHtml(text)}</p>`;
}

function figuresHtml(columns: string[], rows: string[][]): string {
  const heading = (text: string, index: number): string =>
    `<th scope="col" ${index === 0 ? 'class="corner" align="left"' : 'class="figure" align="right"'} style="padding:6px 3px;font-weight:400;${QUIET}">${textHtml(text)}</th>`;
  const cell = (text: string, index: number): string =>
    index === 0
      ? `<td class="name" dir="auto" style="padding:8px 0">${textHtml(text)}</td>`
      : `<td class="figure" align="right" width="13%" style="padding:8px 3px">${textHtml(text)}</td>`;
  return `<table class="figures" width="100%" style="border-collapse:collapse;font-size:14px;line-height:1.3">
<tr valign="bottom">${columns.map(heading).join("")}</tr>
${rows.map((row) => `<tr valign="top" style="${RULED}">${row.map(cell).join("")}</tr>`).join("\n")}
</table>`;
}

function itemHtml({ text, detail, link, linkText }: Extract<Block, { items: unknown }>["items"][number]): string {
  const href = webLink(link);
  return `<div style="${RULED};padding:10px 0 ${href ? 2 : 10}px"><div dir="auto">${textHtml(text)}</div>
${detail ? `<div dir="auto" style="font-size:14px;${QUIET}">${textHtml(detail)}</div>` : ""}
${href ? anchor(href, textHtml(linkText ?? openingOf(href)), `${SMALL_LINK};font-size:14px`) : ""}</div>`;
}

function bodyHtml(block: Block): string {
  if ("paragraphs" in block) return block.paragraphs.map((text) => paragraphHtml(text)).join("\n");
  if ("items" in block) return block.items.map(itemHtml).join("\n");
  if ("columns" in block) return figuresHtml(block.columns, block.rows);
  return `<div dir="auto" style="margin:14px 0;padding:12px 14px;border-radius:6px;background:#8882;font-size:17px">${textHtml(block.quote)}</div>`;
}

function blockHtml(block: Block): string {
  const { heading } = block;
  return `${heading ? `<h2 dir="auto" style="margin:24px 0 8px;font-size:17px;line-height:1.3">${textHtml(heading)}</h2>` : ""}${bodyHtml(block)}`;
}

function bodyLines(block: Block): string[] {
  if ("paragraphs" in block) return block.paragraphs.flatMap(linesOf);
  if ("quote" in block) return linesOf(block.quote).map((line) => `> ${line}`);
  if ("items" in block)
    return block.items.flatMap(({ text, detail, link }) => [
      `• ${text}`,
      ...[...linesOf(detail ?? ""), webLink(link)].flatMap((line) => (line ? `  ${line}` : [])),
    ]);
  return block.rows.flatMap(([name, ...figures]) => [
    `• ${name}`,
    `  ${figures.flatMap((figure, index) => (figure ? `${block.columns[index + 1]}: ${figure}` : [])).join(" · ")}`,
  ]);
}

function blockText(block: Block): string {
  return [...(block.heading ? [block.heading] : []), ...bodyLines(block)].map(printable).join("\n");
}

/** The lines that follow the notice. */
function ownLines({ lines, notice }: Message): string[] {
  return notice ? lines.slice(1) : lines;
}

function previewOf(told: Message): string {
  const { preview, table } = told;
  const parts = table ? table.rows.slice(0, 10).map(([first]) => cellText(first ?? "")) : ownLines(told);
  return shorten(printable(preview ?? parts.filter(Boolean).join(" · ")), LONGEST_PREVIEW);
}

/** The styles are inline, because many mail programs drop a style sheet. */
function htmlOf(told: Message, footer: string[]): string {
  const { title, heading = title, notice, link, linkText, urgent, table, blocks, page } = told;
  const body =
    blocks?.map(blockHtml).join("\n") ?? (table ? tableHtml(table) : bodyHtml({ paragraphs: ownLines(told) }));
  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="color-scheme" content="light dark"><style>${NARROW_TABLES}</style></head>
<body style="margin:0"><div style="display:none;max-height:0;overflow:hidden;mso-hide:all">${withEntities(previewOf(told))}${PREVIEW_FILLER}</div>
<div style="max-width:600px;margin:auto;padding:12px;font:16px/1.45 system-ui,Arial,sans-serif;overflow-wrap:anywhere;word-break:break-word">
<h1 style="margin:8px 0 16px;font-size:20px;line-height:1.3${urgent ? ";border-left:4px solid #e0443a;padding-left:10px" : ""}">${textHtml(heading)}</h1>
${notice ? paragraphHtml(notice, "padding:10px 12px;border-radius:6px;background:#f0b42933") : ""}
${body}
${link ? `<p style="margin:20px 0">${anchor(link, textHtml(linkText ?? openingOf(link)), BUTTON)}</p>` : ""}
${page ? anchor(page.link, textHtml(page.text), `${SMALL_LINK};font-weight:600`) + paragraphHtml(page.note, `margin-top:0;font-size:13px;${QUIET}`) : ""}
${paragraphHtml(footer.join("\n"), `margin-top:24px;font-size:13px;${QUIET}`)}
</div></body></html>`;
}

function plainTextOf(told: Message, footer: string[]): string {
  const { title, heading = title, lines, notice, link, linkText, blocks, page } = told;
  const body = blocks ? [notice, ...blocks.map(blockText)] : [lines.join("\n")];
  const action = link && (linkText ? `${printable(linkText)}: ${link}` : link);
  return [heading, ...body, action, page && `${page.text}: ${page.link}\n${page.note}`, ...footer]
    .filter(Boolean)
    .join("\n\n");
}

export function mailOf(
  told: Message,
  instance: string,
): Pick<SendMailOptions, "subject" | "text" | "html" | "attachments"> {
  const { title, subject = title, follows, table } = told;
  const footer = [...(table ? [attachmentNote(table)] : []), `Sent by ${instance}`];
  return {
    // A mail program would decode whatever follows "=?" in a header.
    subject: (follows ? "Re: " : "") + shorten(printable(subject), LONGEST_SUBJECT).replaceAll("=?", "= ?"),
    text: plainTextOf(told, footer),
    html: htmlOf(told, footer),
    attachments: table ? [{ filename: table.filename, content: csvOf(table.columns, table.rows) }] : [],
  };
}
