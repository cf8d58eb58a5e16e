import { html } from "hono/html";
import type { DeliveryRow } from "../../db/schema.ts";
import { fateLines, someNames } from "../../explain/schema.ts";
import { SECOND } from "../../lib/clock.ts";
import { counted, duration, numeral, relative } from "../../lib/text.ts";
import { KEY_MISSING } from "../../mirror/sync/sync.ts";
import type { ProblemText } from "../../problems/problems.ts";
import { destinationTable, overview, sweepTable, verdictInWords } from "../status/in-words.ts";
import type { Status } from "../status/schema.ts";
import { hasWorkersFigures } from "../status/stand-in.ts";
import type { Activity, Item } from "./activity.ts";
import { drawnAt, type Html, type HtmlPage, withCode } from "./frame.ts";

function notices(list: ProblemText[], noun: string, style: string): Html | null {
  if (list.length === 0) return null;
  const items = list.map(
    ({ problem, remedy }) => html`<li><p>${problem}</p><p class="faint">${withCode(remedy)}</p></li>`,
  );
  return html`<section class="wide ${style}"><h2>${counted(list.length, noun)}</h2><ul>${items}</ul></section>`;
}

function chart({ receiver: { events_by_hour: hours } }: Status): Html {
  const peak = Math.max(...hours.map(({ count }) => count));
  const total = counted(
    hours.reduce((sum, { count }) => sum + count, 0),
    "webhook",
  );
  const bars = hours.map(({ hour, count }, index) => {
    const height = count === 0 ? 0 : Math.max(2, (100 * count) / peak);
    const label = `${hour.slice(11, 16)} UTC: ${counted(count, "webhook")}`;
    return html`<rect x="${index * 10 + 1}" y="${100 - height}" width="8" height="${height}"><title>${label}</title></rect>`;
  });
  return html`
    <svg viewBox="0 0 ${hours.length * 10} 100" preserveAspectRatio="none" role="img" aria-label="${total} in 24 hours">${bars}</svg>
    <p class="ends faint"><span>24 h ago</span><span>${total}, peak ${numeral(peak)}</span><span>now</span></p>`;
}

function budget({ mirror }: Status): Html {
  if (!mirror) return html`<p class="faint">${KEY_MISSING}</p>`;
  return html`${mirror.budget.map(
    ({ window, used, limit }) => html`
      <p class="ends"><span class="faint">Last ${window}</span><span>${numeral(used)} of ${numeral(limit)}</span></p>
      <meter value="${used}" max="${limit}" aria-label="Requests in the last ${window}"></meter>`,
  )}`;
}

function figures(status: Status): Html {
  const details = overview(status).map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`);
  return html`
    <section><h2>Webhooks by hour</h2>${chart(status)}</section>
    <section><h2>Requests to the provider</h2>${budget(status)}</section>
    <section>
      <h2>Sweeps</h2>
      <p class="faint">Scheduled reads, which find what no webhook announced.</p>
      ${table(sweepTable(status), "None are running.")}
    </section>
    <section><h2>Service</h2><dl>${details}</dl></section>
    <section class="wide"><h2>Destinations</h2>${table(destinationTable(status), "None in the settings.")}</section>`;
}

/** `activity` is null if damage kept it from being read. */
export function overviewPage(status: Status, activity: Activity | null): HtmlPage {
  const { name, version, uptime_seconds, problems, warnings, now } = status;
  return {
    title: `${name}: ${verdictInWords(status)}`,
    header: html`<h1>${name}</h1><p class="faint">version ${version}, up ${duration(uptime_seconds * SECOND)}</p>${drawnAt(now)}`,
    main: html`
      ${notices(problems, "problem", "bad")}
      ${notices(warnings, "warning", "warn")}
      ${problems.length + warnings.length === 0 ? html`<section class="wide good"><h2>No problems</h2></section>` : null}
      ${activity && alertSection(activity, now)}
      ${hasWorkersFigures(status) ? figures(status) : null}
      ${activity && latestSections(activity, now)}`,
    isLive: true,
  };
}

// The page's tables, and its lists of what has happened lately.

type Cell = string | Html;

const OUTCOMES: Record<DeliveryRow["status"], { style: string; words: string }> = {
  dead: { style: "failed", words: "Failed for" },
  pending: { style: "waiting", words: "Waiting for" },
  delivered: { style: "delivered", words: "Delivered to" },
};

function table({ head, rows }: { head: string[]; rows: Cell[][] }, whenEmpty: string): Html {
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

function changeTable(items: Item[], now: string): Html {
  const rows = items.map((item) => [
    relative(item.at, now),
    linkToStory(item),
    item.deliveries.length > 0 ? html`${outcomes(item)}` : html`<span class="faint">No delivery</span>`,
  ]);
  return table({ head: ["When", "Change", "Sent on"], rows }, "None yet.");
}

function alertSection({ alerts, alertCount }: Activity, now: string): Html | null {
  if (alerts.length === 0) return null;
  const rows = alerts.map(({ opened_at, resource_id, what, places, fates }) => [
    relative(opened_at, now),
    html`<a href="?id=${encodeURIComponent(resource_id)}">${what}</a> <p class="faint">${someNames(places)}</p>`,
    fates.length > 0
      ? html`${fateLines(fates).map(({ outcome, line }) => html`<p class="${outcome}">${withCode(line)}</p>`)}`
      : html`<span class="faint">Nobody</span>`,
  ]);
  const more = alertCount - alerts.length;
  const rest =
    more > 0
      ? html`<p class="faint">And ${numeral(more)} more: <code>listingsd alerts</code> lists them all.</p>`
      : null;
  return html`<section class="wide lately"><h2>Open alerts</h2>${table({ head: ["Since", "What", "Told"], rows }, "")}${rest}</section>`;
}

function latestSections({ changes, events }: Activity, now: string): Html {
  const rows = events.map((item) => [relative(item.at, now), linkToStory(item), html`${item.ledTo}${outcomes(item)}`]);
  return html`
    <section class="wide lately"><h2>Recent changes</h2>${changeTable(changes, now)}</section>
    <section class="wide lately"><h2>Recent webhooks</h2>${table({ head: ["When", "Webhook", "Led to"], rows }, "None yet.")}</section>`;
}
