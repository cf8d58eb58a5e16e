// The figures of one shop or of all, in words, a chart and tables. Each count leads to its reviews.

import { html } from "hono/html";
import { daysUpTo, lastMonths, type Period } from "../../figures/periods.ts";
import { type Figures, percentAnswered, ratingOf, trendOf, trendPeriods } from "../../figures/reviews.ts";
import { DAY } from "../../lib/clock.ts";
import { counted, numeral } from "../../lib/text.ts";
import type { Address } from "./address.ts";
import { type Span, yearChart } from "./charts.ts";
import type { Html } from "./frame.ts";
import { type Cell, linkTo, remark, section, table, type View } from "./parts.ts";
import type { Shop } from "./queries.ts";

/** A review's date can be anything, so a shop's table of months has an end. */
const MAX_MONTHS = 360;

export async function spansOf({ queries }: View, shops: Shop[], periods: Period[]): Promise<Span[]> {
  const all = await queries.figures(shops, periods);
  return periods.map((period, index) => ({ period, figures: all[index] as Figures }));
}

function reviewsOf({ firstDay, lastDay }: Period, shop: Shop | undefined): Address {
  return { page: "reviews", shop: shop?.id, from: firstDay, to: lastDay };
}

/** "4.3 ★ from 12 reviews". */
export function ratingInWords({ period, figures }: Span, shop: Shop | undefined): Html {
  const { reviews, rated } = figures;
  if (reviews === 0) return html`<span class="faint">No reviews</span>`;
  const link = linkTo(reviewsOf(period, shop), counted(reviews, "review"));
  const rating = ratingOf(figures);
  if (rating === null) return html`${link} with no stars`;
  return html`<b>${rating.toFixed(1)} ★</b> from ${rated < reviews ? `${numeral(rated)} of ` : ""}${link}`;
}

/** Null unless both periods have enough reviews. */
export function trendInWords(recent: Span, earlier: Span): Html | null {
  const trend = trendOf(recent.figures, earlier.figures);
  if (!trend) return null;
  const [now, before] = [trend.now.toFixed(1), trend.before.toFixed(1)];
  if (now === before) return remark("The same as in the 90 days before");
  const [style, way] = now > before ? ["delivered", "Up"] : ["failed", "Down"];
  return html`<p class="${style}">${way} from ${before} in the 90 days before</p>`;
}

function figureTable(spans: Span[], shop: Shop | undefined): Html {
  const rows = spans.map((span): Cell[] => {
    const { period, figures } = span;
    const { reviews, bad, answered } = figures;
    const all = reviewsOf(period, shop);
    const share = reviews > 0 ? `${percentAnswered(figures)}%` : "–";
    const rest =
      answered < reviews
        ? remark(linkTo({ ...all, unanswered: "1" }, `${numeral(reviews - answered)} unanswered`))
        : null;
    const badOnes = bad > 0 ? linkTo({ ...all, stars: "bad" }, numeral(bad)) : "0";
    return [period.name, ratingInWords(span, shop), badOnes, html`${share}${rest}`];
  });
  return html`<div class="figures">${table({ head: ["When", "Rating", "Bad", "Answered"], rows })}</div>`;
}

/** A shop's go back to its first review. */
function monthCount({ queries, now }: View, shop: Shop | undefined): number {
  const days = (Date.parse(now) - Date.parse((shop && queries.firstReviewAt(shop)) ?? now)) / DAY || 0;
  return Math.min(MAX_MONTHS, Math.max(12, Math.ceil(days / 30) + 1));
}

/** Without a shop, it is of all the shops, the archived ones too. */
export async function ratingSection(view: View, shop?: Shop): Promise<Html> {
  const { queries, timezone } = view;
  const nowMs = Date.parse(view.now);
  const periods = [
    daysUpTo(nowMs, timezone, 7),
    ...trendPeriods(nowMs, timezone),
    ...lastMonths(nowMs, timezone, monthCount(view, shop)),
  ];
  const spans = await spansOf(view, shop ? [shop] : queries.shops(), periods);
  const [week, recent, earlier, ...months] = spans as [Span, Span, Span, ...Span[]];
  const heading = shop ? "Ratings" : `Ratings of ${view.visitor ? "your" : "all"} shops`;
  const first = months.findIndex(({ figures }) => figures.reviews > 0);
  if (first < 0) return section(heading, remark(shop ? "It has no reviews." : "No reviews in the last twelve months."));
  return section(
    heading,
    html`<div class="tiles">
      <div><h3>Last 7 days</h3><p>${ratingInWords(week, shop)}</p></div>
      <div><h3>Last 90 days</h3><p>${ratingInWords(recent, shop)}</p>${trendInWords(recent, earlier)}</div>
    </div>`,
    yearChart(months.slice(-12)),
    remark("The line is the rating, and the bars are the number of reviews. A hollow dot rests on only a few."),
    html`<details><summary>The figures, and each month's</summary>
      ${figureTable([week, recent, earlier, ...months.slice(first).reverse()], shop)}
    </details>`,
  );
}
