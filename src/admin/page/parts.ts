// The pieces that several pages are made of.

import { html } from "hono/html";
import type { Behind } from "../../db/schema.ts";
import { localTime } from "../../lib/local-time.ts";
import { behindInWords } from "../../messages/behind.ts";
import { webLink } from "../../messages/message.ts";
import { type Address, hrefOf } from "./address.ts";
import { type Html, type HtmlPage, withCode } from "./frame.ts";
import type { Queries, Shop } from "./queries.ts";

/** What every page needs to know. */
export interface View {
  /** Of this instance. */
  name: string;
  timezone: string;
  now: string;
  behind: Behind | null;
  queries: Queries;
  /** Whose own page it is. Absent on the admin port, which alone shows the service and the stories of records. */
  visitor?: { address: string; mayDismiss: boolean };
}

export type Cell = string | Html | Html[] | null;

const TABS = { front: "Home", alerts: "Alerts", reviews: "Reviews", shops: "Shops", service: "Service" };
type Tab = keyof typeof TABS;

/** The time is there so that a tab which was left open does not pass for the present. */
export function headerOf(view: View, current?: Tab): Html {
  const links = (Object.keys(TABS) as Tab[])
    .filter((tab) => tab !== "service" || !view.visitor)
    .map(
      (tab) =>
        html`<a href="${hrefOf(tab === "front" ? {} : { page: tab })}" aria-current="${tab === current ? "page" : "false"}">${TABS[tab]}</a> `,
    );
  return html`<h1>${view.name}</h1>
    <nav>${links}</nav>
    <p class="faint drawn">${view.visitor && `For ${view.visitor.address}. `}As of ${timeOf(view, view.now)} ${view.timezone === "UTC" ? "" : `(${view.timezone.replaceAll("_", " ")})`}</p>
    <p class="${view.behind ? "behind drawn" : "drawn"}">${view.behind && behindInWords(view.behind, view.now, view.timezone)}</p>`;
}

export function pageOf(
  view: View,
  title: string,
  main: Html,
  { current, isLive = true }: { current?: Tab; isLive?: boolean } = {},
): HtmlPage {
  return { title: `${view.name}: ${title}`, header: headerOf(view, current), main, isLive };
}

/** "Store KC-1 · 1 Harbor Street, Portland · Archived". */
export function factsOf({ store_id, street, city, phone, archived, deleted_at }: Shop): string {
  const standing = deleted_at ? "Removed from the account" : archived && "Archived";
  const facts = [store_id && `Store ${store_id}`, [street, city].filter(Boolean).join(", "), phone, standing];
  return facts.filter(Boolean).join(" · ");
}

/** Heads a page that is about one shop. */
export function titleOf(shop: Shop, { isLink = true } = {}): Html {
  return html`<div class="wide title"><h2>${isLink ? linkToShop(shop.id, shop.place) : shop.place}</h2>${remark(factsOf(shop))}</div>`;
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

/** On a phone each row becomes a block, and each cell is labelled with its heading. */
export function table({ head, rows }: { head: string[]; rows: Cell[][] }, whenEmpty = "None."): Html {
  if (rows.length === 0) return remark(whenEmpty);
  const cells = (row: Cell[]): Html[] => row.map((cell, index) => html`<td data-label="${head[index]}">${cell}</td>`);
  return html`<table>
    <thead><tr>${head.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
  </table>`;
}

export function linkTo(address: Address, words: string): Html {
  return html`<a href="${hrefOf(address)}">${words}</a>`;
}

export function linkToShop(id: string, name: string): Html {
  return linkTo({ shop: id }, name);
}

/** Null on a person's page, because a story can name any shop. */
export function linkToStory({ visitor }: View, id: string, words: string): Html | null {
  return visitor ? null : html`<a href="?id=${encodeURIComponent(id)}">${words}</a>`;
}

/** The provider's address for something. It is left out unless it is an ordinary web link. */
export function linkOut(url: string | null, words: string): Html | null {
  const href = webLink(url);
  return href ? html`<a href="${href}" rel="noreferrer">${words}</a>` : null;
}
