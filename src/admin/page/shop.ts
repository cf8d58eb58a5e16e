// One shop's page. Its last sections are history that the provider does not keep.

import { html } from "hono/html";
import { capitalised, codeInWords, counted, duration } from "../../lib/text.ts";
import { listingStatus } from "../../messages/changes.ts";
import { dismissedSection, openSection } from "./alerts.ts";
import { editSection } from "./edits.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { andMore } from "./lists.ts";
import { type Cell, linkOut, linkTo, pageOf, remark, section, table, titleOf, type View } from "./parts.ts";
import type { Listing, Reader, Shop } from "./queries.ts";
import { ratingSection } from "./ratings.ts";
import { reviewCard } from "./reviews.ts";

const LATEST = { offset: 0, limit: 5 };

function whenTold({ only_after, remind_after, hours, match, where, isDisabled, isFailing }: Reader): Cell {
  if (isDisabled) return html`<span class="failed">Not now: sending to them is disabled</span>`;
  if (isFailing) return html`<span class="waiting">Late: sending to them is failing, and is being tried again</span>`;
  const terms = [
    only_after ? `If still open after ${duration(only_after)}` : "At once",
    hours && "within their hours",
    (match || where) && "if their filter passes",
    remind_after && `with a reminder after ${duration(remind_after)}`,
  ];
  return terms.filter(Boolean).join(", ");
}

function readerSection({ queries }: View, shop: Shop): Html {
  const { readers, areSomeHeld } = queries.readers(shop);
  const rows = readers.map((each) => [
    each.name,
    capitalised(each.alerts?.map(codeInWords).join(", ") ?? "everything"),
    whenTold(each),
  ]);
  return section(
    "Who hears about this shop",
    table({ head: ["Who", "Of what", "When"], rows }, "Nobody is sent this shop's alerts."),
    areSomeHeld ? remark("Anyone who is held for a fault in the settings is not listed.") : null,
  );
}

/** The provider can ask for action on a listing whose status still says that it is live. */
function listingRow({ site_name, site_id, sync_status, action_required, issue, url, isFailing }: Listing): Cell[] {
  const site = site_name ?? site_id;
  const status = action_required ? "Needs action" : capitalised(listingStatus(sync_status));
  return [
    linkOut(url, site) ?? site,
    html`<span class="${isFailing ? "failed" : ""}">${status}</span>${issue && remark(issue)}`,
  ];
}

async function reviewSections(view: View, shop: Shop): Promise<Html[]> {
  const all = { page: "reviews", shop: shop.id } as const;
  const unanswered = view.queries.unanswered(shop);
  const latest = await view.queries.reviews({ shop }, LATEST);
  const removed = await view.queries.reviews({ shop, isRemoved: true }, LATEST);
  const cards = ({ rows }: typeof latest): Cell =>
    rows.length > 0 ? rows.map((review) => reviewCard(view, review)) : remark("None.");
  const toUnanswered = linkTo({ ...all, unanswered: "1" }, counted(unanswered, "unanswered review"));
  return [
    section(
      "Latest reviews",
      unanswered > 0 ? html`<p class="lead">${toUnanswered}</p>` : null,
      cards(latest),
      andMore(latest, all),
    ),
    section("Removed reviews", cards(removed), andMore(removed, { ...all, removed: "1" })),
  ];
}

export async function shopPage(view: View, shop: Shop): Promise<HtmlPage> {
  const { queries } = view;
  const [latest, removed] = await reviewSections(view, shop);
  const sections = [
    titleOf(shop, { isLink: false }),
    openSection(view, queries.troubles(shop), shop),
    dismissedSection(view, shop),
    await ratingSection(view, shop),
    latest,
    section("Listings", table({ head: ["Site", "Status"], rows: queries.listings(shop).map(listingRow) })),
    view.visitor ? null : readerSection(view, shop),
    removed,
    editSection(view, shop, "edits", LATEST),
    editSection(view, shop, "profile", LATEST),
  ];
  return pageOf(view, shop.place, html`${sections}`);
}
