// The list of shops, which can be searched and sorted.

import { html } from "hono/html";
import type { OpenTrouble } from "../../figures/open.ts";
import { lastMonths, type Period } from "../../figures/periods.ts";
import { ratingOf, trendOf, trendPeriods } from "../../figures/reviews.ts";
import { counted } from "../../lib/text.ts";
import { type Address, wordsIn } from "./address.ts";
import { linkedCounts } from "./alerts.ts";
import { type Span, sparkline } from "./charts.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { choice, field, form, pager, partOf, rangeOf, withCount } from "./lists.ts";
import { type Cell, factsOf, linkTo, linkToShop, pageOf, remark, table, type View } from "./parts.ts";
import type { Shop } from "./queries.ts";
import { ratingInWords, spansOf, trendInWords } from "./ratings.ts";

interface Standing {
  shop: Shop;
  troubles: OpenTrouble[];
  /** Where its worst trouble comes among those of all shops. */
  worst: number;
  recent: Span;
  earlier: Span;
  unanswered: number;
}

const LAST = Number.MAX_SAFE_INTEGER;

function changeOf({ recent, earlier }: Standing): number {
  const trend = trendOf(recent.figures, earlier.figures);
  return trend ? trend.now - trend.before : LAST;
}

/** The lowest rank comes first, and equals go by name. */
const SORTS: Record<NonNullable<Address["sort"]>, { label: string; rank(standing: Standing): number }> = {
  attention: { label: "Needs attention", rank: ({ worst }) => worst },
  name: { label: "Name", rank: () => 0 },
  rating: { label: "Lowest rating", rank: ({ recent }) => ratingOf(recent.figures) ?? LAST },
  trend: { label: "Biggest fall", rank: changeOf },
  reviews: { label: "Most reviews", rank: ({ recent }) => -recent.figures.reviews },
  unanswered: { label: "Most unanswered", rank: ({ unanswered }) => -unanswered },
};

const plain = (text: string): string => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** A shop that was removed from the account is listed only by a search. */
function isAskedFor(shop: Shop, words: string[]): boolean {
  const text = plain(`${shop.place} ${factsOf(shop)}`);
  return words.length > 0 ? words.every((word) => text.includes(plain(word))) : !shop.deleted_at;
}

async function standingsOf(view: View, address: Address, open: OpenTrouble[]): Promise<Standing[]> {
  const periods = trendPeriods(Date.parse(view.now), view.timezone);
  const standings: Standing[] = [];
  for (const shop of view.queries.shops().filter((each) => isAskedFor(each, wordsIn(address)))) {
    const [recent, earlier] = (await spansOf(view, [shop], periods)) as [Span, Span];
    const troubles = open.filter(({ location_id }) => location_id === shop.id);
    const worst = troubles[0] ? open.indexOf(troubles[0]) : LAST;
    standings.push({ shop, troubles, worst, recent, earlier, unanswered: view.queries.unanswered(shop) });
  }
  const { rank } = SORTS[address.sort ?? "attention"];
  return standings.sort((a, b) => a.shop.archived - b.shop.archived || rank(a) - rank(b));
}

async function shopRow(view: View, standing: Standing, year: Period[]): Promise<Cell[]> {
  const { shop, troubles, recent, earlier, unanswered } = standing;
  const faint = (words: string): Html => html`<span class="faint">${words}</span>`;
  return [
    html`${linkToShop(shop.id, shop.place)}${remark(factsOf({ ...shop, phone: null }))}`,
    troubles.length > 0
      ? html`<span class="failed">${linkedCounts(troubles, shop)}</span>`
      : faint(view.behind ? "Not known" : "Nothing"),
    html`${ratingInWords(recent, shop)}${trendInWords(recent, earlier)}`,
    unanswered > 0
      ? linkTo({ page: "reviews", shop: shop.id, unanswered: "1" }, counted(unanswered, "review"))
      : faint("0"),
    sparkline(await spansOf(view, [shop], year)) ?? faint("No ratings"),
  ];
}

export async function shopSection(view: View, address: Address, open: OpenTrouble[], whenEmpty: string): Promise<Html> {
  const part = partOf(await standingsOf(view, address, open), rangeOf(address));
  const year = lastMonths(Date.parse(view.now), view.timezone, 12);
  const rows: Cell[][] = [];
  for (const standing of part.rows) rows.push(await shopRow(view, standing, year));
  const sorts = Object.entries(SORTS).map(([name, { label }]): [string, string] => [name, label]);
  const fields = [
    field(address, "q", "Name, street, town or store id", "search"),
    choice(address, "sort", "Sort by", sorts),
  ];
  const head = ["Shop", "Needs attention", "Last 90 days", "Unanswered", "12 months"];
  return html`<section class="wide shops">
    <h2>${withCount("Shops", part.total)}</h2>
    ${part.total > 1 || address.q ? form("shops", "Show", ...fields) : null}
    ${table({ head, rows }, whenEmpty)}${pager({ ...address, page: "shops" }, part.total)}
  </section>`;
}

export async function shopsPage(view: View, address: Address): Promise<HtmlPage> {
  const list = await shopSection(view, address, view.queries.troubles(), "No shop matches.");
  return pageOf(view, "Shops", list, { current: "shops" });
}
