// The pieces that several pages are made of.

import { html } from "hono/html";
import type { Behind } from "../../db/schema.ts";
import { localTime } from "../../lib/local-time.ts";
import { numeral } from "../../lib/text.ts";
import { behindInWords } from "../../messages/behind.ts";
import { webLink } from "../../messages/message.ts";
import { type Html, withCode } from "./frame.ts";

/** What every page needs to know. */
export interface View {
  /** Of this instance. */
  name: string;
  timezone: string;
  now: string;
  behind: Behind | null;
}

export type Cell = string | Html | Html[] | null;

/** The time is there so that a tab which was left open does not pass for the present. */
export function headerOf(view: View, current?: "shops" | "service"): Html {
  const link = (page: string, href: string, words: string): Html =>
    html`<a href="${href}" aria-current="${page === current ? "page" : "false"}">${words}</a>`;
  return html`<h1>${view.name}</h1>
    <nav>${link("shops", "./", "Shops")} ${link("service", "?page=service", "Service")}</nav>
    <p class="faint drawn">As of ${timeOf(view, view.now)} ${view.timezone === "UTC" ? "" : `(${view.timezone.replaceAll("_", " ")})`}</p>
    <p class="${view.behind ? "behind drawn" : "drawn"}">${view.behind && behindInWords(view.behind, view.now, view.timezone)}</p>`;
}

export function timeOf({ timezone }: View, at: string): Html {
  return html`<time datetime="${at}">${localTime(at, timezone)}</time>`;
}

/** For one of our own sentences. They are shared with the terminal and the API, where times are in UTC. */
export function sentence({ timezone }: View, text: string): (string | Html)[] {
  return withCode(
    text.replace(/(\d{4}-\d\d-\d\d) ([\d:]{8}) UTC/g, (_, day, time) => localTime(`${day}T${time}Z`, timezone)),
  );
}

export function section(heading: string, ...body: Cell[]): Html {
  return html`<section class="wide"><h2>${heading}</h2>${body}</section>`;
}

export function remark(text: string | Html): Html {
  return html`<p class="faint">${text}</p>`;
}

/** Ends a list that may have been cut. */
export function andMore(count: number, where: string): Html | null {
  return count > 0 ? html`<p class="faint more">And ${numeral(count)} more. ${withCode(where)}</p>` : null;
}

/** On a phone each row becomes a block, and each cell is labelled with its heading. */
export function table({ head, rows }: { head: string[]; rows: Cell[][] }, whenEmpty = "None."): Html {
  if (rows.length === 0) return remark(whenEmpty);
  const cells = (row: Cell[]): Html[] => row.map((cell, index) => html`<td data-label="${head[index]}">${cell}</td>`);
  return html`<table>
    <thead><tr>${head.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
  </table>`;
}

export function linkToShop(id: string, name: string): Html {
  return html`<a href="?shop=${encodeURIComponent(id)}">${name}</a>`;
}

export function linkToStory(id: string, words: string): Html {
  return html`<a href="?id=${encodeURIComponent(id)}">${words}</a>`;
}

/** The provider's address for something. It is left out unless it is an ordinary web link. */
export function linkOut(url: string | null, words: string): Html | null {
  const href = webLink(url);
  return href ? html`<a href="${href}" rel="noreferrer">${words}</a>` : null;
}
