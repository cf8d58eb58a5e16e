// What is open, worst first however old, and who was told of it.

import { html } from "hono/html";
import { someNames } from "../../explain/schema.ts";
import type { FateWithReason } from "../../explain/verdicts.ts";
import { countsInWords, type OpenTrouble } from "../../figures/open.ts";
import { codeInWords, counted, relative, shorten } from "../../lib/text.ts";
import type { Address } from "./address.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { andMore, pager, partOf, rangeOf, withCount } from "./lists.ts";
import { linkTo, linkToShop, linkToStory, pageOf, remark, section, table, titleOf, type View } from "./parts.ts";
import type { Shop } from "./queries.ts";

const QUOTED_LENGTH = 140;
const WORST = { offset: 0, limit: 10 };

const OUTCOMES = { delivered: "", waiting: "Not yet: ", failed: "Failed: " };

/** Only the names. When and why are in the alert's story. */
function whoWasTold(fates: FateWithReason[]): Html[] {
  const lines = Object.entries(OUTCOMES).flatMap(([outcome, label]) => {
    const names = fates.filter((fate) => fate.outcome === outcome).map(({ destination }) => destination);
    return names.length > 0 ? html`<p class="${outcome}">${label}${someNames(names)}</p>` : [];
  });
  return lines.length > 0 ? lines : [remark("Nobody")];
}

function alertTable({ queries, now, behind }: View, troubles: OpenTrouble[], shop: Shop | undefined): Html {
  const rows = troubles.map((trouble) => {
    const { resource_id, location_id, opened_at } = trouble;
    const quote = shorten(queries.quoteOf(trouble).replaceAll("\n", " · "), QUOTED_LENGTH);
    return [
      html`${linkToStory(resource_id, trouble.what)}${quote ? html`<p class="faint quote" dir="auto">“${quote}”</p>` : null}`,
      ...(shop ? [] : [location_id ? linkToShop(location_id, queries.placeOf(location_id)) : "The account"]),
      html`<time datetime="${opened_at}">${relative(opened_at, now)}</time>`,
      whoWasTold(queries.fatesOf(trouble)),
    ];
  });
  const head = ["What", ...(shop ? [] : ["Shop"]), "Opened", "Told"];
  return table({ head, rows }, behind ? "No alert is known." : "Nothing is open.");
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
  return pageOf(view, heading, html`${shop && titleOf(shop)}${list}`, { current: "alerts" });
}
