// How a list is narrowed, cut and paged.

import { html } from "hono/html";
import { numeral } from "../../lib/text.ts";
import { type Address, hrefOf } from "./address.ts";
import type { Html } from "./frame.ts";
import { linkTo } from "./parts.ts";
import type { Part, Range } from "./queries.ts";

const PAGE_ROWS = 25;

export function rangeOf({ p = 1 }: Address): Range {
  return { offset: (p - 1) * PAGE_ROWS, limit: PAGE_ROWS };
}

export function partOf<Row>(all: Row[], { offset, limit }: Range): Part<Row> {
  return { rows: all.slice(offset, offset + limit), total: all.length };
}

export function withCount(heading: string, total: number): string {
  return total > 0 ? `${heading} (${numeral(total)})` : heading;
}

/** Ends a list that may have been cut. */
export function andMore({ rows, total }: Part<unknown>, all: Address): Html | null {
  if (total <= rows.length) return null;
  return html`<p class="more">And ${numeral(total - rows.length)} more. ${linkTo(all, `See all ${numeral(total)}`)}</p>`;
}

export function pager(address: Address, total: number): Html | null {
  const { p = 1 } = address;
  const last = Math.max(1, Math.ceil(total / PAGE_ROWS));
  if (p === 1 && last === 1) return null;
  const step = (to: number, rel: string, words: string): Html =>
    to < 1 || to > last
      ? html`<span></span>`
      : html`<a rel="${rel}" href="${hrefOf({ ...address, p: to })}">${words}</a>`;
  return html`<nav class="pager" aria-label="Pages">
    ${step(Math.min(p - 1, last), "prev", "Previous")}
    <span class="faint">${p > last ? "The list ends before this page" : `Page ${numeral(p)} of ${numeral(last)}`}</span>
    ${step(p + 1, "next", "Next")}
  </nav>`;
}

export function form(page: Address["page"], button: string, ...fields: Html[]): Html {
  return html`<form role="search"><input type="hidden" name="page" value="${page}">${fields}<button>${button}</button></form>`;
}

export function field(address: Address, name: keyof Address, label: string, type: "search" | "date"): Html {
  return html`<label class="${type}">${label}<input type="${type}" name="${name}" value="${address[name]}" maxlength="200"></label>`;
}

export function choice(address: Address, name: keyof Address, label: string, options: [string, string][]): Html {
  const items = options.map(
    ([value, words]) => html`<option value="${value}" ${value === address[name] ? "selected" : ""}>${words}</option>`,
  );
  return html`<label>${label}<select name="${name}">${items}</select></label>`;
}

export function tick(address: Address, name: keyof Address, label: string): Html {
  return html`<label class="tick"><input type="checkbox" name="${name}" value="1" ${address[name] ? "checked" : ""}> ${label}</label>`;
}
