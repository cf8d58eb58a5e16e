// What `explain` tells of one record, as a page.

import { desc, eq } from "drizzle-orm";
import { html } from "hono/html";
import { alerts } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type Fate, fateLines, type Story, type StoryStep } from "../../explain/schema.ts";
import type { Topic } from "../../explain/topics.ts";
import { shopsOf } from "../../messages/alerts.ts";
import { placeOf } from "../../messages/lookups.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { headerOf, linkToShop, section, sentence, timeOf, type View } from "./parts.ts";
import { reviewCard } from "./reviews.ts";

const STEP_NAMES: Record<StoryStep["kind"], string> = {
  event: "A webhook came",
  read: "Reading from the provider",
  change: "A change was seen",
  alert: "Alert",
  resend: "Sent again",
};

function fateParagraphs(view: View, fates: Fate[]): Html[] {
  return fateLines(fates).map(({ outcome, line }) => html`<p class="${outcome}">${sentence(view, line)}</p>`);
}

function stepItem(view: View, step: StoryStep): Html {
  const isOurText = step.kind === "read" || step.kind === "resend";
  return html`<li>
    <p class="faint">${timeOf(view, step.at)} · ${STEP_NAMES[step.kind]}</p>
    <p>${isOurText ? sentence(view, step.text) : step.text}</p>${fateParagraphs(view, step.destinations)}
  </li>`;
}

/** A heading in words, and the record itself if it is a review. An id means nothing to the owner of a shop. */
function subjectOf(store: Store, view: View, { record, name }: Topic): { title: string; body: Html | null } {
  const { resource, id = "" } = record ?? {};
  const review = resource === "review" ? view.queries.review(id) : undefined;
  const ofRecord = store.db.select().from(alerts).where(eq(alerts.resource_id, id)).orderBy(desc(alerts.id)).all();
  const [alert] = ofRecord;
  // A listing's id begins with its shop's number.
  const ownShop = resource === "location" || resource === "listing" ? id.split(":")[0] : review?.location_id;
  const shops = ownShop ? [ownShop] : shopsOf(ofRecord);
  const links = shops.map(
    (shop) => html`<p class="more">${linkToShop(shop, `More about ${placeOf(store, shop)}`)}</p>`,
  );
  const kind = resource === "location" ? "The profile" : `A ${resource?.replaceAll("_", " ")}`;
  const title = ownShop
    ? `${kind} of ${placeOf(store, ownShop)}`
    : (alert?.what ?? (resource ? kind : `The story of ${name}`));
  const card = review && reviewCard(view, review, { hasStoryLink: false });
  return { title, body: card || links.length > 0 ? html`${card}${links}` : null };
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
