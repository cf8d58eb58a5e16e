// What `explain` tells of one record, as a page.

import { eq } from "drizzle-orm";
import { html } from "hono/html";
import { reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type Fate, fateLines, headingOf, type Story, type StoryStep } from "../../explain/schema.ts";
import type { Topic } from "../../explain/topics.ts";
import { placeOf } from "../../messages/lookups.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { headerOf, linkToShop, section, sentence, timeOf, type View } from "./parts.ts";
import { reviewCard } from "./reviews.ts";

function fateParagraphs(view: View, fates: Fate[]): Html[] {
  return fateLines(fates).map(({ outcome, line }) => html`<p class="${outcome}">${sentence(view, line)}</p>`);
}

function stepItem(view: View, step: StoryStep): Html {
  const isOurText = step.kind === "read" || step.kind === "resend";
  return html`<li>
    <p class="faint">${timeOf(view, step.at)} · ${headingOf(step)}</p>
    <p>${isOurText ? sentence(view, step.text) : step.text}</p>${fateParagraphs(view, step.destinations)}
  </li>`;
}

/** A heading in words, and the record itself if it is a review. An id means nothing to the owner of a shop. */
function subjectOf(store: Store, view: View, { record, name }: Topic): { title: string; body: Html | null } {
  const { resource, id = "" } = record ?? {};
  const review = resource === "review" ? store.db.select().from(reviews).where(eq(reviews.id, id)).get() : undefined;
  // A listing's id begins with its shop's number.
  const shop =
    review?.location_id ?? (resource === "location" || resource === "listing" ? id.split(":")[0] : undefined);
  const kind = resource === "location" ? "profile" : resource?.replaceAll("_", " ");
  if (!shop) return { title: kind ? `The story of a ${kind}` : `The story of ${name}`, body: null };
  const place = placeOf(store, shop);
  return {
    title: `${resource === "location" ? "The" : "A"} ${kind} of ${place}`,
    body: html`${review && reviewCard(store, view, review, { hasStoryLink: false })}<p class="more">${linkToShop(shop, `More about ${place}`)}</p>`,
  };
}

export function storyPage(store: Store, view: View, topic: Topic, { steps, notes }: Story): HtmlPage {
  const { title, body } = subjectOf(store, view, topic);
  const history = html`<ol>${steps.map((step) => stepItem(view, step))}</ol>
    ${notes.map(({ text }) => html`<p class="faint">${sentence(view, text)}</p>`)}`;
  return {
    title: `${view.name}: ${title}`,
    header: headerOf(view),
    main: body ? html`${section(title, body)}${section("What happened", history)}` : section(title, history),
    isLive: false,
  };
}
