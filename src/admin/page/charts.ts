// Ratings by month, drawn as SVG.

import { html } from "hono/html";
import { counted, numeral } from "../../lib/text.ts";
import type { Html } from "./frame.ts";

export interface Month {
  /** Such as "2026-03". */
  month: string;
  reviews: number;
  rating: number | null;
}

const MONTH_NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

const nameOf = (month: string): string => MONTH_NAMES[Number(month.slice(5)) - 1] ?? month;

export function monthInWords(month: string): string {
  return `${nameOf(month)} ${month.slice(0, 4)}`;
}

/** This month and the eleven before it, oldest first. */
export function lastTwelveMonths(now: string): string[] {
  const [year, month] = [Number(now.slice(0, 4)), Number(now.slice(5, 7))];
  return Array.from({ length: 12 }, (_, index) =>
    new Date(Date.UTC(year, month - 12 + index)).toISOString().slice(0, 7),
  );
}

/** Those twelve, with the months that had no review filled in. */
export function yearOf(months: Month[], now: string): Month[] {
  return lastTwelveMonths(now).map(
    (month) => months.find((each) => each.month === month) ?? { month, reviews: 0, rating: null },
  );
}

/** As a share of the width, so that a chart fills any screen while its labels keep their size. */
const across = (index: number): string => `${(((index + 0.5) * 100) / 12).toFixed(1)}%`;

interface Point {
  x: string;
  y: number;
  rating: number;
}

/** Every chart runs from one star to five, so that shops can be compared by eye. */
function pointsOf(year: Month[], top: number, height: number): Point[] {
  return year.flatMap(({ rating }, index) =>
    rating === null ? [] : { x: across(index), y: Math.round(top + (height * (5 - rating)) / 4), rating },
  );
}

function lineThrough(points: Point[]): Html[] {
  return points
    .slice(1)
    .map(({ x, y }, index) => html`<line x1="${points[index]?.x}" y1="${points[index]?.y}" x2="${x}" y2="${y}"/>`);
}

const dot = ({ x, y }: Point, radius: number): Html => html`<circle cx="${x}" cy="${y}" r="${radius}"/>`;

export function sparkline(year: Month[]): Html | null {
  const points = pointsOf(year, 3, 32);
  if (points.length === 0) return null;
  const figures = year.flatMap(({ month, rating }) => (rating === null ? [] : `${nameOf(month)} ${rating.toFixed(1)}`));
  const [first, last] = [points[0], points.at(-1)] as [Point, Point];
  return html`<svg class="spark" role="img"><title>Rating by month: ${figures.join(", ")}</title>${lineThrough(points)}${dot(last, 3)}</svg>
    <span class="faint" aria-hidden="true">${first === last ? "" : `${first.rating.toFixed(1)} → `}${last.rating.toFixed(1)}</span>`;
}

const BARS_FOOT = 210;
const TALLEST_BAR = 50;

/** The rating as a line, and under it the number of reviews as bars. */
export function yearChart(year: Month[]): Html {
  const points = pointsOf(year, 22, 108);
  const most = Math.max(1, ...year.map(({ reviews }) => reviews));
  const total = year.reduce((sum, { reviews }) => sum + reviews, 0);
  const columns = year.map(({ month, reviews }, index) => {
    const [x, top] = [across(index), BARS_FOOT - Math.ceil((TALLEST_BAR * reviews) / most)];
    return html`<line class="bar" x1="${x}" y1="${BARS_FOOT}" x2="${x}" y2="${top}"/>
      <text x="${x}" y="${top - 5}">${numeral(reviews)}</text>
      <text x="${x}" y="${BARS_FOOT + 16}">${nameOf(month)}</text>`;
  });
  return html`<svg class="year" role="img" aria-label="The rating and ${counted(total, "review")} over twelve months. The figures follow.">
    ${[22, 130].map((y) => html`<line class="rule" x1="0" y1="${y}" x2="100%" y2="${y}"/>`)}
    ${lineThrough(points)}
    ${points.map((point) => html`${dot(point, 4)}<text class="rating" x="${point.x}" y="${point.y - 9}">${point.rating.toFixed(1)}</text>`)}
    ${columns}
  </svg>`;
}
