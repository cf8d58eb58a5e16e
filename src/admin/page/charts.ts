// Ratings by month, drawn as SVG.

import { html } from "hono/html";
import type { Period } from "../../figures/periods.ts";
import { ENOUGH_REVIEWS, type Figures, ratingOf } from "../../figures/reviews.ts";
import { counted } from "../../lib/text.ts";
import type { Html } from "./frame.ts";

export interface Span {
  period: Period;
  figures: Figures;
}

const monthOf = ({ name }: Period): string => name.slice(0, 3);

/** As a share of the width, so that a chart fills any screen while its labels keep their size. */
const across = (index: number): string => `${(((index + 0.5) * 100) / 12).toFixed(1)}%`;

interface Point {
  x: string;
  y: number;
  rating: number;
  isSure: boolean;
}

/** Null for a month with no rating. Every chart runs from one star to five, so that shops can be compared by eye. */
function pointsOf(year: Span[], top: number, height: number): (Point | null)[] {
  return year.map(({ figures }, index) => {
    const rating = ratingOf(figures);
    if (rating === null) return null;
    const y = Math.round(top + (height * (5 - rating)) / 4);
    return { x: across(index), y, rating, isSure: figures.rated >= ENOUGH_REVIEWS };
  });
}

/** Only neighbours are joined, so a month with no reviews is a gap. */
function curve(points: (Point | null)[], radius: number): Html {
  const lines = points.map((to, index) => {
    const from = points[index - 1];
    if (!from || !to) return null;
    return html`<line class="${from.isSure && to.isSure ? "sure" : "unsure"}" x1="${from.x}" y1="${from.y}" x2="${to.x}" y2="${to.y}"/>`;
  });
  const dots = points.map(
    (at) => at && html`<circle class="${at.isSure ? "sure" : "unsure"}" cx="${at.x}" cy="${at.y}" r="${radius}"/>`,
  );
  return html`${lines}${dots}`;
}

export function sparkline(year: Span[]): Html | null {
  const months = year.flatMap(({ period, figures }) => {
    const rating = ratingOf(figures);
    return rating === null ? [] : `${monthOf(period)} ${rating.toFixed(1)} from ${figures.rated}`;
  });
  if (months.length === 0) return null;
  return html`<svg class="spark" role="img"><title>Rating by month: ${months.join(", ")}</title>${curve(pointsOf(year, 4, 30), 2)}</svg>`;
}

const BARS_FOOT = 210;
const TALLEST_BAR = 50;
const SHORT = new Intl.NumberFormat("en", { notation: "compact" });

/** The rating as a line, and under it the number of reviews as bars. */
export function yearChart(year: Span[]): Html {
  const points = pointsOf(year, 22, 108);
  const most = Math.max(1, ...year.map(({ figures }) => figures.reviews));
  const total = year.reduce((sum, { figures }) => sum + figures.reviews, 0);
  const columns = year.map(({ period, figures: { reviews } }, index) => {
    const [x, top] = [across(index), BARS_FOOT - Math.ceil((TALLEST_BAR * reviews) / most)];
    return html`<line class="bar" x1="${x}" y1="${BARS_FOOT}" x2="${x}" y2="${top}"/>
      <text x="${x}" y="${top - 5}">${SHORT.format(reviews)}</text>
      <text x="${x}" y="${BARS_FOOT + 16}">${monthOf(period)}</text>`;
  });
  return html`<svg class="year" role="img" aria-label="The rating and ${counted(total, "review")} over twelve months. The figures follow.">
    ${[22, 130].map((y) => html`<line class="rule" x1="0" y1="${y}" x2="100%" y2="${y}"/>`)}
    ${curve(points, 4)}
    ${points.map((at) => at && html`<text class="${at.isSure ? "rating" : ""}" x="${at.x}" y="${at.y - 9}">${at.rating.toFixed(1)}</text>`)}
    ${columns}
  </svg>`;
}
