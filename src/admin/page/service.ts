// The page about the service itself: its problems, queues, sweeps, destinations and reports, and what it did lately.

import { html } from "hono/html";
import type { DeliveryRow } from "../../db/schema.ts";
import { someNames } from "../../explain/schema.ts";
import { SECOND } from "../../lib/clock.ts";
import { localTime } from "../../lib/local-time.ts";
import { counted, duration, numeral, relative } from "../../lib/text.ts";
import { KEY_MISSING } from "../../mirror/sync/sync.ts";
import type { ProblemText } from "../../problems/problems.ts";
import { destinationTable, overview, reportTable, sweepTable, verdictInWords } from "../status/in-words.ts";
import type { Status } from "../status/schema.ts";
import { hasWorkersFigures } from "../status/stand-in.ts";
import { type Activity, type Item, SHOWN } from "./activity.ts";
import { type Html, type HtmlPage, problemItems } from "./frame.ts";
import { headerOf, remark, section, table, type View } from "./parts.ts";

function notices(list: ProblemText[], noun: string, style: string): Html | null {
  if (list.length === 0) return null;
  return html`<section class="${style}"><h2>${counted(list.length, noun)}</h2><ul>${problemItems(list)}</ul></section>`;
}

function chart({ timezone }: View, { receiver: { events_by_hour: hours } }: Status): Html {
  const labels = hours.map(({ hour, count }) => `${localTime(hour, timezone)}: ${counted(count, "webhook")}`);
  const peak = Math.max(...hours.map(({ count }) => count));
  const total = counted(
    hours.reduce((sum, { count }) => sum + count, 0),
    "webhook",
  );
  const bars = hours.map(({ count }, index) => {
    const height = count === 0 ? 0 : Math.max(2, (100 * count) / peak);

    return html`<rect x="${index * 10 + 1}" y="${100 - height}" width="8" height="${height}"><title>${labels[index]}</title></rect>`;
  });
  return html`
    <svg class="hours" viewBox="0 0 ${hours.length * 10} 100" preserveAspectRatio="none" role="img" aria-label="${total} in 24 hours">${bars}</svg>
    <p class="ends faint"><span>24 h ago</span><span>${total}, peak ${numeral(peak)}</span><span>now</span></p>
    <details><summary>The figures</summary>${labels.map(remark)}</details>`;
}

function budget({ mirror }: Status): Html {
  if (!mirror) return html`<p class="faint">${KEY_MISSING}</p>`;
  return html`${mirror.budget.map(
    ({ window, used, limit }) => html`
      <p class="ends"><span class="faint">Last ${window}</span><span>${numeral(used)} of ${numeral(limit)}</span></p>
      <meter value="${used}" max="${limit}" aria-label="Requests in the last ${window}"></meter>`,
  )}`;
}

function figures(view: View, status: Status): Html {
  const details = overview(status).map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`);
  return html`
    <section><h2>Webhooks by hour</h2>${chart(view, status)}</section>
    <section><h2>Requests to the provider</h2>${budget(status)}</section>
    <section>
      <h2>Sweeps</h2>
      <p class="faint">Scheduled reads, which find what no webhook announced.</p>
      ${table(sweepTable(status), "None are running.")}
    </section>
    <section><h2>Service</h2><dl><dt>Version</dt><dd>${status.version}, up ${duration(status.uptime_seconds * SECOND)}</dd>${details}</dl></section>
    ${section("Reports", table(reportTable(status), "None in the settings."))}
    ${section("Destinations", table(destinationTable(status), "None in the settings."))}`;
}

/** `activity` is null if damage kept it from being read. */
export function servicePage(view: View, status: Status, activity: Activity | null): HtmlPage {
  const { problems, warnings, now } = status;
  const verdict =
    problems.length + warnings.length === 0
      ? html`<section class="good"><h2>No problems</h2></section>`
      : [notices(problems, "problem", "bad"), notices(warnings, "warning", "warn")];
  return {
    title: `${view.name}: ${verdictInWords(status)}`,
    header: headerOf(view, "service"),
    main: html`
      <div class="wide notices">${verdict}</div>
      ${hasWorkersFigures(status) ? figures(view, status) : null}
      ${activity && latestSections(activity, now)}`,
    isLive: true,
  };
}

// What has happened lately.

const OUTCOMES: Record<DeliveryRow["status"], { style: string; words: string }> = {
  dead: { style: "failed", words: "Failed for" },
  pending: { style: "waiting", words: "Waiting for" },
  delivered: { style: "delivered", words: "Delivered to" },
};

function linkToStory({ log, id, title, text, remark }: Item): Html {
  return html`<a href="?${log === "events" ? "event" : "change"}=${id}">${title}</a>${text.slice(title.length)}${remark && html` <p class="faint">${remark}</p>`}`;
}

function outcomes({ deliveries, owedTo }: Item): Html[] {
  return Object.entries(OUTCOMES).flatMap(([status, { style, words }]) => {
    const names = new Set(deliveries.filter((each) => each.status === status).map((each) => each.destination));
    if (status === "pending") for (const name of owedTo) names.add(name);
    return names.size > 0 ? html`<p class="${style}">${words} ${someNames([...names])}</p>` : [];
  });
}

function changeTable(items: Item[], now: string): Html {
  const rows = items.map((item) => [
    relative(item.at, now),
    linkToStory(item),
    item.deliveries.length + item.owedTo.length > 0
      ? html`${outcomes(item)}`
      : html`<span class="faint">No delivery</span>`,
  ]);
  return table({ head: ["When", "Change", "Sent on"], rows }, "None yet.");
}

function earlier(shown: Item[], command: string): Html | null {
  return shown.length < SHOWN
    ? null
    : html`<p class="faint more">These are the last ${SHOWN}. <code>listingsd ${command}</code> lists them all.</p>`;
}

function latestSections({ changes, events }: Activity, now: string): Html {
  const rows = events.map((item) => [relative(item.at, now), linkToStory(item), html`${item.ledTo}${outcomes(item)}`]);
  return html`
    <section class="wide lately"><h2>Recent changes</h2>${changeTable(changes, now)}${earlier(changes, "changes")}</section>
    <section class="wide lately"><h2>Recent webhooks</h2>${table({ head: ["When", "Webhook", "Led to"], rows }, "None yet.")}${earlier(events, "events")}</section>`;
}
