// The page's tables, and its lists of what has happened lately.
import { html } from "hono/html";
import type { DeliveryRow } from "../../store/schema.ts";
import { relative } from "../status/wording.ts";
import type { Activity, Item } from "./activity.ts";
import type { Html } from "./frame.ts";

type Cell = string | Html;

const OUTCOMES: Record<DeliveryRow["status"], { style: string; words: string }> = {
  dead: { style: "failed", words: "Failed for" },
  pending: { style: "waiting", words: "Waiting for" },
  delivered: { style: "delivered", words: "Delivered to" },
};

export function table({ head, rows }: { head: string[]; rows: Cell[][] }, whenEmpty: string): Html {
  if (rows.length === 0) return html`<p class="faint">${whenEmpty}</p>`;
  const cells = (row: Cell[]): Html[] => row.map((cell, index) => html`<td data-label="${head[index]}">${cell}</td>`);
  return html`<table>
    <thead><tr>${head.map((name) => html`<th>${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
  </table>`;
}

function linkToStory({ log, id, title, text, remark }: Item): Html {
  return html`<a href="?${log === "events" ? "event" : "change"}=${id}">${title}</a>${text.slice(title.length)}${remark && html` <p class="faint">${remark}</p>`}`;
}

function outcomes({ deliveries }: Item): Html[] {
  return Object.entries(OUTCOMES).flatMap(([status, { style, words }]) => {
    const names = new Set(deliveries.filter((each) => each.status === status).map((each) => each.destination));
    return names.size > 0 ? html`<p class="${style}">${words} ${[...names].join(", ")}</p>` : [];
  });
}

function itemTable(noun: string, items: Item[], now: string, whenEmpty: string): Html {
  const rows = items.map((item) => [
    relative(item.at, now),
    linkToStory(item),
    item.deliveries.length > 0 ? html`${outcomes(item)}` : html`<span class="faint">No delivery</span>`,
  ]);
  return table({ head: ["When", noun, "Sent on"], rows }, whenEmpty);
}

export function urgentSection({ urgent }: Activity, now: string): Html | null {
  if (urgent.length === 0) return null;
  return html`<section class="wide lately"><h2>Urgent in the last week</h2>${itemTable("What", urgent, now, "")}</section>`;
}

export function latestSections({ changes, events }: Activity, now: string): Html {
  const rows = events.map((item) => [relative(item.at, now), linkToStory(item), html`${item.ledTo}${outcomes(item)}`]);
  return html`
    <section class="wide lately"><h2>Recent changes</h2>${itemTable("Change", changes, now, "None yet.")}</section>
    <section class="wide lately"><h2>Recent webhooks</h2>${table({ head: ["When", "Webhook", "Led to"], rows }, "None yet.")}</section>`;
}
