// The front page: whether the service is well, what is open, and how each shop is doing.

import { setImmediate as giveWay } from "node:timers/promises";
import { and, count, eq, gte, isNull, sql } from "drizzle-orm";
import { html } from "hono/html";
import { listOpen } from "../../alerts/open.ts";
import { given, prepared } from "../../db/queries.ts";
import { reviews } from "../../db/schema.ts";
import type { Sources } from "../../explain/entries.ts";
import { counted, numeral } from "../../lib/text.ts";
import { LISTED_FOR_DAYS, SHOPS_QUERY, type ShopFigures } from "../../reports/built-in.ts";
import type { Status } from "../status/schema.ts";
import { alertTable, worstFirst } from "./alerts.ts";
import { lastTwelveMonths, type Month, sparkline, yearOf } from "./charts.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { andMore, type Cell, headerOf, linkToShop, remark, section, table, type View } from "./parts.ts";

const ALERTS_SHOWN = 10;

function serviceLine({ problems, warnings, behind_since }: Status): Html {
  const [first] = [...problems, ...warnings];
  const style = problems.length > 0 ? "bad" : first || behind_since ? "warn" : "good";
  const verdict =
    problems.length > 0
      ? `The service has ${counted(problems.length, "problem")}.`
      : `The service is ${behind_since ? "behind with its reads" : "working"}${first ? `, with ${counted(warnings.length, "warning")}` : ""}.`;
  return html`<section class="wide ${style}">
    <p><strong>${verdict}</strong> ${first?.problem} ${first && html`<a href="?page=service">What to do</a>`}</p>
  </section>`;
}

function openSection(sources: Sources, view: View): Html {
  const all = listOpen(sources.store, {});
  const recent = all.filter(({ days }) => days <= LISTED_FOR_DAYS).sort(worstFirst);
  const older = all.length - recent.length;
  return section(
    recent.length > 0 ? `What is open (${numeral(recent.length)})` : "What is open",
    recent.length > 0 || older === 0
      ? alertTable(sources, view, recent.slice(0, ALERTS_SHOWN), { namesShops: true })
      : null,
    andMore(recent.length - ALERTS_SHOWN, "Each shop's page lists its own."),
    older > 0
      ? remark(
          `${counted(older, "alert has", "alerts have")} been open for over ${LISTED_FOR_DAYS} days. See the shops' pages.`,
        )
      : null,
  );
}

/** The figures of `monthly_ratings`. That view would read every year to give one. */
const monthsSince = prepared((db) => {
  const month = sql<string>`substr(${reviews.posted_at}, 1, 7)`;
  return db
    .select({ month, reviews: count(), rating: sql<number | null>`round(avg(${reviews.rating}), 2)` })
    .from(reviews)
    .where(
      and(eq(reviews.location_id, given("shop")), isNull(reviews.deleted_at), gte(reviews.posted_at, given("from"))),
    )
    .groupBy(month);
});

function weekInWords({ reviews, rating, rating_before, percent_answered }: ShopFigures): Cell {
  if (!reviews) return html`<span class="faint">No reviews</span>`;
  const before = rating_before !== null && `${rating_before.toFixed(1)} ★ the week before`;
  return html`${counted(reviews, "review")}${rating === null ? "" : `, ${rating.toFixed(1)} ★`}
    ${remark([`${percent_answered}% answered`, before].filter(Boolean).join(" · "))}`;
}

function shopRow({ behind }: View, figures: ShopFigures, year: Month[]): Cell[] {
  const { shop_id, shop, needs_attention, older } = figures;

  return [
    shop_id === null ? shop : linkToShop(shop_id, shop),
    html`${needs_attention ? html`<span class="failed">${needs_attention}</span>` : html`<span class="faint">${behind ? "Not known" : `Nothing${older ? " new" : ""}`}</span>`}
      ${older ? html`<p class="waiting">${numeral(older)} open for over ${LISTED_FOR_DAYS} days</p>` : null}`,
    sparkline(year) ?? html`<span class="faint">No ratings</span>`,
    weekInWords(figures),
  ];
}

async function shopSection({ store }: Sources, view: View, { mirror }: Status): Promise<Html> {
  const { now } = view;
  const [from] = lastTwelveMonths(now);
  const rows: Cell[][] = [];
  for (const figures of store.sqlite.prepare<[], ShopFigures>(SHOPS_QUERY).all()) {
    // Reads and deliveries share this thread.
    await giveWay();
    rows.push(shopRow(view, figures, yearOf(monthsSince(store).all({ shop: figures.shop_id, from }), now)));
  }
  const whenEmpty = mirror ? "No shop has been read yet." : "Shops appear here once there is an API key.";
  const head = ["Shop", "Needs attention", "Rating over 12 months", "Last 7 days"];
  return html`<section class="wide shops">
    <h2>Shops${rows.length > 0 ? ` (${numeral(rows.length)})` : ""}</h2>${table({ head, rows }, whenEmpty)}
  </section>`;
}

export async function businessOf(sources: Sources, view: View, status: Status): Promise<Html> {
  return html`${openSection(sources, view)}${await shopSection(sources, view, status)}`;
}

/** `business` is null if damage kept it from being read. */
export function frontPage(view: View, status: Status, business: Html | null): HtmlPage {
  return {
    title: `${view.name}: ${status.ok ? "the shops" : counted(status.problems.length, "problem")}`,
    header: headerOf(view, "shops"),
    main: html`${serviceLine(status)}${business}`,
    isLive: true,
  };
}
