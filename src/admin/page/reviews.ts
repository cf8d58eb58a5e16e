// A review, whole, with its replies.

import { and, eq, isNull } from "drizzle-orm";
import { html } from "hono/html";
import { reviewResponses, type reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { stars } from "../../messages/message.ts";
import type { Html } from "./frame.ts";
import { linkOut, linkToStory, timeOf, type View } from "./parts.ts";

type Review = typeof reviews.$inferSelect;

function replyBlocks({ db }: Store, view: View, { id }: Review): Html[] {
  const replies = db
    .select()
    .from(reviewResponses)
    .where(and(eq(reviewResponses.review_id, id), isNull(reviewResponses.deleted_at)))
    .orderBy(reviewResponses.posted_at)
    .all();
  return replies.map(
    ({ content, posted_at }) => html`<blockquote>
      <p class="faint">Reply${posted_at && html`, ${timeOf(view, posted_at)}`}</p>
      <p class="words" dir="auto">${content}</p>
    </blockquote>`,
  );
}

export function reviewCard(store: Store, view: View, review: Review, { hasStoryLink = true } = {}): Html {
  const { id, rating, author_name, site, posted_at, content, url, responded, deleted_at } = review;
  const replies = replyBlocks(store, view, review);
  const facts = [
    posted_at && timeOf(view, posted_at),
    deleted_at
      ? html`<span class="failed">Found to be gone on ${timeOf(view, deleted_at)}</span>`
      : linkOut(url, `Open on ${site ?? "the site"}`),
    replies.length === 0 && (responded ? "Answered" : "No reply"),
    hasStoryLink && linkToStory(id, "Its history"),
  ].filter(Boolean);
  return html`<article>
    <p><span class="stars" role="img" aria-label="${rating ? `${rating} of 5 stars` : "No rating"}">${stars(rating)}</span> <bdi>${author_name}</bdi></p>
    <p class="words" dir="auto">${content}</p>
    <p class="faint">${facts.map((fact, index) => html`${index > 0 ? " · " : ""}${fact}`)}</p>
    ${replies}
  </article>`;
}
