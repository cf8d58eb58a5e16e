// The list of reviews, and each review whole, with its replies.

import { html } from "hono/html";
import { daysFrom } from "../../figures/periods.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { counted } from "../../lib/text.ts";
import { stars, webLink } from "../../messages/message.ts";
import { wordsOf } from "../../mirror/resources/reviews/records.ts";
import { siteOf } from "../../provider/connections.ts";
import { type Address, wordsIn } from "./address.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { choice, field, form, pager, rangeOf, tick, withCount } from "./lists.ts";
import { linkOut, linkToShop, linkToStory, pageOf, remark, section, timeOf, titleOf, type View } from "./parts.ts";
import type { Review, ReviewFilter, Shop } from "./queries.ts";

function replyBlock(view: View, { content, posted_at, status }: Review["replies"][number]): Html {
  const isRefused = status === "FAILED";
  return html`<blockquote>
    <p class="${isRefused ? "failed" : "faint"}">${isRefused ? "The site refused this reply, so it is not published" : "Reply"}${posted_at && html` · ${timeOf(view, posted_at)}`}</p>
    <p class="words" dir="auto">${content}</p>
  </blockquote>`;
}

export function reviewCard(view: View, review: Review, { hasStoryLink = true, namesShop = false } = {}): Html {
  const { id, location_id, rating, author_name, posted_at, url, deleted_at, isAnswered, replies } = review;
  const record = objectOf(parseJson(review.record));
  const site = review.site ? siteOf(review.site) : "the site";
  const needsAnswer = !isAnswered && !deleted_at;
  const verb = needsAnswer && record.canRespond !== false ? "Answer" : "See it";
  const facts = [
    posted_at && timeOf(view, posted_at),
    deleted_at && html`<span class="failed">Found to be gone on ${timeOf(view, deleted_at)}</span>`,
    needsAnswer && html`<span class="waiting">Unanswered</span>`,
    isAnswered && replies.length === 0 && "Answered",
    !deleted_at && webLink(url) ? linkOut(url, `${verb} on ${site}`) : review.site && site,
    hasStoryLink && linkToStory(view, id, "Its history"),
  ].filter(Boolean);
  return html`<article>
    <p><span class="stars" role="img" aria-label="${rating ? `${rating} of 5 stars` : "No rating"}">${stars(rating)}</span> <bdi>${author_name}</bdi></p>
    ${namesShop && location_id ? html`<p class="at">${linkToShop(location_id, view.queries.placeOf(location_id))}</p>` : null}
    <p class="words" dir="auto">${wordsOf(record)}</p>
    <p class="faint">${facts.map((fact, index) => html`${index > 0 ? " · " : ""}${fact}`)}</p>
    ${replies.map((reply) => replyBlock(view, reply))}
  </article>`;
}

const STARS: [string, string][] = [
  ["", "Any"],
  ["bad", "Bad reviews"],
  ...[1, 2, 3, 4, 5].map((count): [string, string] => [String(count), counted(count, "star")]),
];

function filterForm({ queries }: View, address: Address, shop: Shop | undefined): Html {
  const shops = queries.shops().map(({ id, place }): [string, string] => [id, place]);
  return form(
    "reviews",
    "Show",
    field(address, "q", "Words or author", "search"),
    choice({ shop: shop?.id }, "shop", "Shop", [["", "All shops"], ...shops]),
    choice(address, "stars", "Stars", STARS),
    field(address, "from", "From", "date"),
    field(address, "to", "To", "date"),
    tick(address, "unanswered", "Unanswered"),
    tick(address, "removed", "Removed"),
  );
}

function filterIn({ timezone }: View, address: Address, shop: Shop | undefined): ReviewFilter {
  const { stars, unanswered, removed, from, to } = address;
  return {
    shop,
    stars: stars === "bad" ? stars : Number(stars) || undefined,
    isUnanswered: Boolean(unanswered),
    isRemoved: Boolean(removed),
    words: wordsIn(address),
    period: from || to ? daysFrom(from ?? "1970-01-01", to ?? "2999-12-31", timezone) : undefined,
  };
}

export async function reviewsPage(view: View, address: Address, shop: Shop | undefined): Promise<HtmlPage> {
  const { rows, total } = await view.queries.reviews(filterIn(view, address, shop), rangeOf(address));
  const heading = address.removed ? "Removed reviews" : "Reviews";
  const list = section(
    withCount(heading, total),
    total === 0 ? remark("No review matches.") : rows.map((review) => reviewCard(view, review, { namesShop: !shop })),
    pager(address, total),
  );
  const main = html`${shop && titleOf(shop)}<section class="wide">${filterForm(view, address, shop)}</section>${list}`;
  // A search reads every review, which is too much to repeat for a tab that was left open.
  return pageOf(view, heading, main, { current: "reviews", isLive: false });
}
