import { html } from "hono/html";
import { hasWorkersFigures } from "../../receiver/stand-in-status.ts";
import { SECOND } from "../../support/clock.ts";
import { counted, duration, numeral } from "../../support/text.ts";
import type { Notice } from "../../support/trouble.ts";
import { KEY_MISSING } from "../../sync/sync.ts";
import type { Status } from "../status/schema.ts";
import { destinationTable, overview, sweepTable, verdictInWords } from "../status/wording.ts";
import type { Activity } from "./activity.ts";
import { drawnAt, type Html, type Page, withCode } from "./frame.ts";
import { latestSections, table, urgentSection } from "./lists.ts";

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
export function overviewPage(status: Status, activity: Activity | null): Page {
  const { name, version, uptime_seconds, problems, warnings, now } = status;
  return {
    title: `${name}: ${verdictInWords(status)}`,
    header: html`<h1>${name}</h1><p class="faint">version ${version}, up ${duration(uptime_seconds * SECOND)}</p>${drawnAt(now)}`,
    main: html`
      ${notices(problems, "problem", "bad")}
      ${notices(warnings, "warning", "warn")}
      ${problems.length + warnings.length === 0 ? html`<section class="wide good"><h2>No problems</h2></section>` : null}
      ${activity && urgentSection(activity, now)}
      ${hasWorkersFigures(status) ? figures(status) : null}
      ${activity && latestSections(activity, now)}`,
    isLive: true,
  };
}
