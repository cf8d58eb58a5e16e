// What is open, worst first however old, and who was told of it. Also what was dismissed, and by whom.

import { html } from "hono/html";
import { byWhom } from "../../alerts/dismissal.ts";
import { someNames } from "../../explain/schema.ts";
import { countsInWords, type DismissedTrouble, type OpenTrouble } from "../../figures/open.ts";
import { capitalised, codeInWords, counted, relative, shorten } from "../../lib/text.ts";
import { type Address, hrefOf } from "./address.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { andMore, pager, partOf, rangeOf, withCount } from "./lists.ts";
import {
  type Cell,
  linkTo,
  linkToShop,
  linkToStory,
  pageOf,
  remark,
  section,
  table,
  titleOf,
  type View,
} from "./parts.ts";
import type { Shop } from "./queries.ts";

const QUOTED_LENGTH = 140;
const WORST = { offset: 0, limit: 10 };
const FIRST_DISMISSED = { offset: 0, limit: 5 };

const OUTCOMES = { delivered: "", waiting: "Not yet: ", failed: "Failed: " };

/** Only the names. When and why are in the alert's story. Apps belong to the service, so a person's page has none. */
export function whoWasTold({ queries, visitor }: View, alert: { id: number }): Html[] {
  const fates = queries.fatesOf(alert).filter(({ destination }) => !visitor || queries.isReader(destination));
  const lines = Object.entries(OUTCOMES).flatMap(([outcome, label]) => {
    const names = fates.filter((fate) => fate.outcome === outcome).map(({ destination }) => destination);
    return names.length > 0 ? html`<p class="${outcome}">${label}${someNames(names)}</p>` : [];
  });
  return lines.length > 0 ? lines : [remark("Nobody")];
}

/** Null unless the visitor's link can dismiss. */
export function buttonFor({ visitor }: View, { id }: { id: number }, action: "dismiss" | "reopen"): Html | null {
  if (!visitor?.mayDismiss) return null;
  return html`<form class="action" method="post" action="${hrefOf({ alert: id })}&amp;do=${action}"><button>${capitalised(action)}</button></form>`;
}

/** What it is, and where if the list is of several shops. */
function firstCells(view: View, trouble: OpenTrouble, shop: Shop | undefined): Cell[] {
  const { queries } = view;
  const { id, resource_id, location_id, what } = trouble;
  const quote = shorten(queries.quoteOf(trouble).replaceAll("\n", " · "), QUOTED_LENGTH);
  const link = linkToStory(view, resource_id, what) ?? linkTo({ alert: id }, what);
  return [
    html`${link}${quote ? html`<p class="faint quote" dir="auto">“${quote}”</p>` : null}`,
    ...(shop ? [] : [location_id ? linkToShop(location_id, queries.placeOf(location_id)) : "The account"]),
  ];
}

const ago = ({ now }: View, at: string): Html => html`<time datetime="${at}">${relative(at, now)}</time>`;

function alertTable(view: View, troubles: OpenTrouble[], shop: Shop | undefined): Html {
  const rows = troubles.map((trouble) => [
    ...firstCells(view, trouble, shop),
    ago(view, trouble.opened_at),
    html`${whoWasTold(view, trouble)}${buttonFor(view, trouble, "dismiss")}`,
  ]);
  const head = ["What", ...(shop ? [] : ["Shop"]), "Opened", "Told"];
  return table({ head, rows }, view.behind ? "No alert is known." : "Nothing is open.");
}

/** The admin's page only reads, so it gives the command. */
function wayToReopen(view: View, trouble: DismissedTrouble): Html | null {
  if (view.visitor) return buttonFor(view, trouble, "reopen");
  return html`<p class="faint"><code>listingsd alerts --reopen ${trouble.id}</code></p>`;
}

function dismissedTable(view: View, troubles: DismissedTrouble[], shop: Shop | undefined): Html {
  const rows = troubles.map((trouble) => [
    ...firstCells(view, trouble, shop),
    html`${ago(view, trouble.closed_at)}, ${byWhom(trouble.dismissed_by)}${trouble.canReopen ? wayToReopen(view, trouble) : null}`,
  ]);
  return table({ head: ["What", ...(shop ? [] : ["Shop"]), "Dismissed"], rows });
}

/** It follows each list of what is open, so that nobody can hide a review from their own manager. */
export function dismissedSection(view: View, shop?: Shop): Html | null {
  const part = partOf(view.queries.dismissed(shop), FIRST_DISMISSED);
  if (part.total === 0) return null;
  const rest = andMore(part, { page: "dismissed", shop: shop?.id });
  return section(withCount("Dismissed", part.total), dismissedTable(view, part.rows, shop), rest);
}

export function dismissedPage(view: View, address: Address, shop: Shop | undefined): HtmlPage {
  const { rows, total } = partOf(view.queries.dismissed(shop), rangeOf(address));
  const list = section(withCount("Dismissed", total), dismissedTable(view, rows, shop), pager(address, total));
  return pageOf(view, "Dismissed", html`${shop && titleOf(shop)}${list}`, { current: "alerts" });
}

/** Such as "1 broken connection, 2 unanswered bad reviews", where each leads to its rows. */
export function linkedCounts(troubles: OpenTrouble[], shop?: Shop): Html[] {
  return [...new Set(troubles.map(({ kind }) => kind))].map((kind, index) => {
    const words = countsInWords(troubles.filter((each) => each.kind === kind));
    return html`${index > 0 ? ", " : ""}${linkTo({ page: "alerts", shop: shop?.id, kind: kind as Address["kind"] }, words)}`;
  });
}

export function openSection(view: View, troubles: OpenTrouble[], shop?: Shop): Html {
  const part = partOf(troubles, WORST);
  const unanswered = view.queries.unansweredBad(shop);
  const hasOthers = unanswered > troubles.filter(({ kind }) => kind === "bad_reviews").length;
  const others = linkTo(
    { page: "reviews", shop: shop?.id, stars: "bad", unanswered: "1" },
    counted(unanswered, "bad review has", "bad reviews have"),
  );
  return section(
    withCount("What is open", part.total),
    part.total > WORST.limit ? html`<p class="lead">${linkedCounts(troubles, shop)}</p>` : null,
    alertTable(view, part.rows, shop),
    andMore(part, { page: "alerts", shop: shop?.id }),
    hasOthers ? html`<p class="faint more">Counting those that are no longer watched, ${others} no answer.</p>` : null,
  );
}

export function alertsPage(view: View, address: Address, shop: Shop | undefined): HtmlPage {
  const all = view.queries.troubles(shop);
  const { kind } = address;
  const { rows, total } = partOf(kind ? all.filter((each) => each.kind === kind) : all, rangeOf(address));
  const heading = kind ? `What is open: ${codeInWords(kind)}` : "What is open";
  const list = section(
    withCount(heading, total),
    all.length > 0 ? html`<p class="lead">${linkedCounts(all, shop)}</p>` : null,
    rows.length > 0 || all.length === 0 ? alertTable(view, rows, shop) : remark("None here."),
    pager(address, total),
  );
  return pageOf(view, heading, html`${shop && titleOf(shop)}${list}${dismissedSection(view, shop)}`, {
    current: "alerts",
  });
}
