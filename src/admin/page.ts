// Everything that goes through `html` is escaped, so the provider's text stays text.

import { hash } from "node:crypto";
import { desc } from "drizzle-orm";
import { html, raw } from "hono/html";
import { requiredContent } from "../delivery/contents.ts";
import { hasWorkersFigures } from "../receiver/stand-in-status.ts";
import { changes } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { SECOND } from "../support/clock.ts";
import { counted, duration, numeral, shorten } from "../support/text.ts";
import type { Notice } from "../support/trouble.ts";
import { KEY_MISSING } from "../sync/sync.ts";
import { STYLE } from "./page-style.ts";
import type { Status } from "./status/schema.ts";
import { destinationTable, overview, relative, sweepTable, type Table, verdictInWords } from "./status/wording.ts";

type Html = ReturnType<typeof html>;

export const CONTENT_SECURITY_POLICY = `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; img-src data:; frame-ancestors 'none'`;

function withCode(text: string): (string | Html)[] {
  return text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
}

function notices(list: Notice[], noun: string, style: string): Html | null {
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
    "event",
  );
  const bars = hours.map(({ hour, count }, index) => {
    const height = count === 0 ? 0 : Math.max(2, (100 * count) / peak);
    const label = `${hour.slice(11, 16)} UTC: ${counted(count, "event")}`;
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

function table({ head, rows }: Table, whenEmpty: string): Html {
  if (rows.length === 0) return html`<p class="faint">${whenEmpty}</p>`;
  const cells = (row: string[]): Html[] => row.map((cell, index) => html`<td data-label="${head[index]}">${cell}</td>`);
  return html`<table>
    <thead><tr>${head.map((name) => html`<th>${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
  </table>`;
}

export function recentChanges(store: Store): Table {
  const now = store.stamp();
  const latest = store.db
    .select({ id: changes.id, changed_at: changes.changed_at, type: changes.type, source: changes.source })
    .from(changes)
    .orderBy(desc(changes.id))
    .limit(10)
    .all();
  const rows = latest.map(({ id, changed_at, type, source }) => {
    const { title, lines } = requiredContent(store, { stream: "changes", row_id: id, type }).message();
    return [relative(changed_at, now), shorten([title, ...lines].join(" · "), 180), source];
  });
  return { head: ["When", "Change", "Source"], rows };
}

function figures(status: Status, recent: Table | null): Html {
  const details = overview(status).map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`);
  return html`
    <section><h2>Events by hour</h2>${chart(status)}</section>
    <section><h2>Request budget</h2>${budget(status)}</section>
    <section><h2>Sweeps</h2>${table(sweepTable(status), "None are running.")}</section>
    <section><h2>Service</h2><dl>${details}</dl></section>
    <section class="wide"><h2>Destinations</h2>${table(destinationTable(status), "None in the settings.")}</section>
    <section class="wide"><h2>Recent changes</h2>${recent ? table(recent, "None yet.") : html`<p class="faint">They cannot be read.</p>`}</section>`;
}

export function statusPage(status: Status, recent: Table | null): Html {
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <meta http-equiv="refresh" content="30">
  <link rel="icon" href="data:,">
  <title>${status.name}: ${verdictInWords(status)}</title>
  <style>${raw(STYLE)}</style>
</head>
<body>
  <header><h1>${status.name}</h1><p class="faint">version ${status.version}, up ${duration(status.uptime_seconds * SECOND)}</p></header>
  <main>
    ${notices(status.problems, "problem", "bad") ?? html`<section class="wide good"><h2>No problems</h2></section>`}
    ${notices(status.warnings, "warning", "warn")}
    ${hasWorkersFigures(status) ? figures(status, recent) : null}
  </main>
</body>
</html>`;
}
