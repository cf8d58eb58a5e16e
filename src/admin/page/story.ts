import { html } from "hono/html";
import type { Step, Story } from "../../story/schema.ts";
import { fateLines, headingOf } from "../../story/wording.ts";
import { moment } from "../../support/text.ts";
import { drawnAt, type Html, type Page, withCode } from "./frame.ts";

function stepItem(step: Step): Html {
  const isOurText = step.kind === "read" || step.kind === "resend";
  const fates = fateLines(step.destinations).map(
    ({ outcome, line }) => html`<p class="${outcome}">${withCode(line)}</p>`,
  );
  return html`<li>
    <p class="faint">${moment(step.at)} UTC · ${headingOf(step)}</p>
    <p>${isOurText ? withCode(step.text) : step.text}</p>${fates}
  </li>`;
}

export function storyPage(name: string, { about, steps, notes }: Story, now: string): Page {
  return {
    title: `${name}: ${about}`,
    header: html`<h1>${name}</h1><a href="./">Back to the status</a>${drawnAt(now)}`,
    main: html`<section class="wide">
      <h2>The story of ${about}</h2>
      <ol>${steps.map(stepItem)}</ol>
      ${notes.map(({ text }) => html`<p class="faint">${withCode(text)}</p>`)}
    </section>`,
    isLive: false,
  };
}
