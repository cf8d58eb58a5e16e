import type { OpenAPIHono } from "@hono/zod-openapi";
import { html } from "hono/html";
import type { Sources } from "../../explain/entries.ts";
import { explain } from "../../explain/explain.ts";
import { fateLines, headingOf, questionSchema, type Story, type StoryStep } from "../../explain/schema.ts";
import { Refusal } from "../../lib/errors.ts";
import { moment } from "../../lib/text.ts";
import type { StatusReporter, StatusSources } from "../status/status.ts";
import { activityOf } from "./activity.ts";
import { drawnAt, type Html, type HtmlPage, respond, withCode } from "./frame.ts";
import { overviewPage } from "./overview.ts";

async function showOverview(sources: Sources, reporter: StatusReporter): Promise<Response> {
  const activity = await activityOf(sources).catch((error) => {
    if (!reporter.sources.damage.meet(error)) throw error;
    return null;
  });
  return respond(overviewPage(await reporter.status(), activity));
}

async function showStory(sources: Sources, { name, installedAs }: StatusSources, asked: object): Promise<Response> {
  const { data: question } = questionSchema.safeParse(asked);
  if (!question) throw new Refusal(400, "the address must give one `id`, `event` number or `change` number");
  return respond(storyPage(name, await explain(sources, question, installedAs), sources.store.stamp()));
}

/** A story is a query on `/`, because that is the only path where a browser's sign-in is accepted. */
export function addPage(app: OpenAPIHono, sources: Sources, reporter: StatusReporter): void {
  app.get("/", (c) => {
    const asked = Object.entries(c.req.query()).filter(([name]) => ["id", "event", "change"].includes(name));
    return asked.length > 0
      ? showStory(sources, reporter.sources, Object.fromEntries(asked))
      : showOverview(sources, reporter);
  });
}

function stepItem(step: StoryStep): Html {
  const isOurText = step.kind === "read" || step.kind === "resend";
  const fates = fateLines(step.destinations).map(
    ({ outcome, line }) => html`<p class="${outcome}">${withCode(line)}</p>`,
  );
  return html`<li>
    <p class="faint">${moment(step.at)} UTC · ${headingOf(step)}</p>
    <p>${isOurText ? withCode(step.text) : step.text}</p>${fates}
  </li>`;
}

function storyPage(name: string, { about, steps, notes }: Story, now: string): HtmlPage {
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
