// The reports that need no query. An app gets their rows, and a reader a message that is worded from their digest.

import type { Db } from "../db/queries.ts";
import type { Cell, Table } from "../db/schema.ts";
import { allShops } from "../delivery/shops.ts";
import { countsInWords, dismissedTroubles, type OpenTrouble, openTroubles } from "../figures/open.ts";
import { daysUpTo, monthBefore, type Period } from "../figures/periods.ts";
import {
  type Figures,
  figuresOf,
  hoursToAnswer,
  median,
  percentAnswered,
  ratingOf,
  totalOf,
  unansweredBadAt,
} from "../figures/reviews.ts";
import { DAY, iso } from "../lib/clock.ts";
import { counted } from "../lib/text.ts";
import type { Attention, Digest, PeriodFigures } from "../messages/built-in-reports.ts";
import { placeOf, reviewFor } from "../messages/lookups.ts";
import { wordsOf } from "../mirror/resources/reviews/records.ts";

interface BuiltIn {
  title: string;
  schedule: string;
  /** For a report of figures. `ago` is 1 for the period that ends before the tick, and 2 for the one before that. */
  period?: { unit: "week" | "month"; at(tickMs: number, timezone: string, ago: number): Period };
}

export const BUILT_IN_REPORTS: Record<string, BuiltIn> = {
  weekly: {
    title: "Weekly report",
    schedule: "0 8 * * MON",
    period: { unit: "week", at: (tickMs, timezone, ago) => daysUpTo(tickMs, timezone, 7, 7 * ago - 6) },
  },
  monthly: { title: "Monthly report", schedule: "0 8 1 * *", period: { unit: "month", at: monthBefore } },
  open: { title: "What is still open", schedule: "0 8 * * MON-FRI" },
};

/** One run of a built-in report. */
export interface BuiltInRun {
  name: string;
  timezone: string;
  /** When it was due, which decides its period however late it is run. */
  tickMs: number;
  nowMs: number;
  isBehind: boolean;
}

/** A message has room for only so much. The rows have everything. */
const MOST_IN_DIGEST = { open: 50, shops: 100 };
const MOST_SHOPS_NAMED = 3;

export function columnsOf(name: string): string[] {
  const unit = BUILT_IN_REPORTS[name]?.period?.unit;
  if (!unit) return ["shop", "what", "days_open", "link"];
  const first = `shop needs_attention new_reviews rating rating_the_${unit}_before bad_reviews percent_answered`;
  return `${first} open_for_over_30_days reviews_the_${unit}_before median_hours_to_answer location_id store_id first_day last_day`.split(
    " ",
  );
}

type Trouble = OpenTrouble & { dismissed_by?: string };

/** An account or a post that troubles many shops alike is one item. */
function attentionTo(store: { db: Db }, troubles: Trouble[]): Attention[] {
  const byCause = new Map<string, Trouble[]>();
  for (const each of troubles) {
    const cause = `${each.resource_id} ${each.what} ${each.dismissed_by}`;
    byCause.set(cause, [...(byCause.get(cause) ?? []), each]);
  }
  return [...byCause.values()].map((same) => {
    const [{ resource, resource_id, what, days, url, dismissed_by }] = same as [Trouble];
    const ids = same.map(({ location_id }) => location_id);
    const places = ids.slice(0, MOST_SHOPS_NAMED).map((id) => (id ? placeOf(store, id) : "The account"));
    const review = resource === "review" ? reviewFor(store, resource_id) : undefined;
    return {
      shop: ids.length > MOST_SHOPS_NAMED ? counted(ids.length, "shop") : places.join("; "),
      ...{ what, days, link: url },
      ...(review && { review: { words: wordsOf(review), site: review.source } }),
      ...(dismissed_by && { dismissedBy: dismissed_by }),
    };
  });
}

interface Measured {
  figures: Figures;
  before: Figures;
  hours: number[];
}

function summed(name: string, all: Measured[]): PeriodFigures {
  const [figures, before] = [totalOf(all.map((each) => each.figures)), totalOf(all.map((each) => each.before))];
  return { name, figures, before, medianHours: median(all.flatMap(({ hours }) => hours)) };
}

const rounded = (value: number | null): Cell => value && Math.round(value * 100) / 100;

/** Returns a function that gives the report for some shops, or for all. Each shop is measured once, however many get it. */
export function builtInReport(
  store: { db: Db },
  run: BuiltInRun,
): (only: string[] | undefined) => Table & { digest: Digest } {
  const { name, timezone, tickMs, nowMs, isBehind } = run;
  const { period: rule } = BUILT_IN_REPORTS[name] as BuiltIn;
  const [period, earlier] = rule ? [1, 2].map((ago) => rule.at(tickMs, timezone, ago)) : [];
  const everyTrouble = openTroubles(store, nowMs);
  const dismissedSince = period?.from ?? iso(nowMs - 7 * DAY);
  const everyDismissed = dismissedTroubles(store, nowMs).filter(({ closed_at }) => closed_at >= dismissedSince);
  const [everyShop, live] = [allShops(store, { withRemoved: true }), new Set(allShops(store).map(({ id }) => id))];
  const measured = new Map<string, Measured>();

  return (only) => {
    const own = only && new Set<string | null>(only);
    const isOwn = ({ location_id }: Trouble): boolean => own?.has(location_id) ?? true;
    const troubles = everyTrouble.filter(isOwn);
    const allDismissed = attentionTo(store, everyDismissed.filter(isOwn));
    const dismissed = { first: allDismissed.slice(0, MOST_IN_DIGEST.open), count: allDismissed.length };
    const attention = attentionTo(store, troubles);
    const columns = columnsOf(name);
    const open = { first: attention.slice(0, MOST_IN_DIGEST.open), count: attention.length, isKnown: !isBehind };
    if (!rule || !period || !earlier) {
      const rows = attention.map(({ shop, what, review, days, link }) => [
        shop,
        review?.words ? `${what}: "${review.words}"` : what,
        days,
        link,
      ]);
      return { columns, rows, digest: { open, dismissed } };
    }

    const shops = everyShop
      .filter(({ id }) => own?.has(id) ?? true)
      .flatMap(({ id, store_id, archived }) => {
        const found = measured.get(id) ?? {
          figures: figuresOf(store, id, period),
          before: figuresOf(store, id, earlier),
          hours: hoursToAnswer(store, id, period),
        };
        measured.set(id, found);
        // A shop that has closed stays for as long as it has reviews in these periods, so that their totals do not change.
        const isShown = (live.has(id) && !archived) || found.figures.reviews + found.before.reviews > 0;
        return isShown ? { id, store_id, found, ...summed(placeOf(store, id), [found]) } : [];
      });
    const rankOf = new Map(troubles.map(({ location_id }, index) => [location_id, index] as const).reverse());
    const { compare } = new Intl.Collator("en", { numeric: true });
    shops.sort(
      (a, b) =>
        (rankOf.get(a.id) ?? troubles.length) - (rankOf.get(b.id) ?? troubles.length) || compare(a.name, b.name),
    );

    function rowOf(
      id: string | null,
      storeId: string | null,
      { name, figures, before, medianHours }: PeriodFigures,
    ): Cell[] {
      const here = troubles.filter(({ location_id }) => location_id === id);
      const needs = countsInWords(here) || (isBehind ? "Not known" : "Nothing");
      const older = here.filter(({ days }) => days > 30).length || null;
      const ratings = [rounded(ratingOf(figures)), rounded(ratingOf(before))];
      const more = [
        before.reviews,
        rounded(medianHours),
        id,
        storeId,
        period?.firstDay ?? null,
        period?.lastDay ?? null,
      ];
      return [name, needs, figures.reviews, ...ratings, figures.bad || null, percentAnswered(figures), older, ...more];
    }
    const listed = new Set<string | null>(shops.map(({ id }) => id));
    const elsewhere = [...rankOf.keys()].filter((id) => !listed.has(id));
    const rows = [
      ...elsewhere.map((id) => rowOf(id, null, summed(id ? placeOf(store, id) : "The account", []))),
      ...shops.map((shop) => rowOf(shop.id, shop.store_id, shop)),
    ];
    const first = shops.slice(0, MOST_IN_DIGEST.shops).map(({ id, store_id, found, ...shop }) => shop);
    const unansweredBad = unansweredBadAt(
      store,
      shops.map(({ id }) => id),
    );
    const total = summed(
      "All",
      shops.map(({ found }) => found),
    );
    return {
      columns,
      rows,
      digest: {
        open,
        dismissed,
        period: {
          name: period.name,
          unit: rule.unit,
          total,
          unansweredBad:
            unansweredBad > troubles.filter(({ kind }) => kind === "bad_reviews").length ? unansweredBad : 0,
          shops: { first, count: shops.length },
        },
      },
    };
  };
}
