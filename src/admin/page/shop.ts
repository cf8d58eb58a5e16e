// One shop's page. Its last sections are history that the provider does not keep.

import { and, desc, eq, inArray, isNotNull, isNull, type SQL, sql } from "drizzle-orm";
import { html } from "hono/html";
import { listOpen } from "../../alerts/open.ts";
import { countOf } from "../../db/queries.ts";
import {
  type ChangeRow,
  changes,
  isFailingListing,
  listings,
  locations,
  monthlyRatings,
  reviews,
} from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type Destination, termsOf } from "../../delivery/destination.ts";
import { isNamedIn, shopById } from "../../delivery/shops.ts";
import type { Sources } from "../../explain/entries.ts";
import { Refusal } from "../../lib/errors.ts";
import { objectOf, parseJson, textOf } from "../../lib/json.ts";
import { capitalised, codeInWords, duration, numeral } from "../../lib/text.ts";
import { listingStatus } from "../../messages/changes.ts";
import { editsOf, REPLY_FIELDS } from "../../messages/edits.ts";
import { placeOf } from "../../messages/lookups.ts";
import { alertTable, worstFirst } from "./alerts.ts";
import { monthInWords, yearChart, yearOf } from "./charts.ts";
import type { Html, HtmlPage } from "./frame.ts";
import {
  andMore,
  type Cell,
  headerOf,
  linkOut,
  linkToStory,
  remark,
  section,
  table,
  timeOf,
  type View,
} from "./parts.ts";
import { reviewCard } from "./reviews.ts";

const SHOWN = 10;
const ALERTS_SHOWN = 50;

function heading(store: Store, shop: typeof locations.$inferSelect): Html {
  const { id, store_id, city, phone, archived, deleted_at, record } = shop;
  const standing = deleted_at ? "Removed from the account" : archived && "Archived";
  const street = textOf(objectOf(record).street);
  const facts = [store_id && `Store ${store_id}`, [street, city].filter(Boolean).join(", "), phone, standing];
  return html`<div class="wide title"><h2>${placeOf(store, id)}</h2>${remark(facts.filter(Boolean).join(" · "))}</div>`;
}

function ratingSection({ db }: Store, { now }: View, shop: string): Html {
  const months = db
    .select()
    .from(monthlyRatings)
    .where(eq(monthlyRatings.location_id, shop))
    .orderBy(desc(monthlyRatings.month))
    .all();
  if (months.length === 0) return section("Rating and reviews by month", remark("There are no figures."));
  const rows = months.map(({ month, rating, reviews, bad_reviews, percent_answered }) => [
    monthInWords(month),
    rating?.toFixed(2) ?? "none",
    numeral(reviews),
    numeral(bad_reviews),
    `${percent_answered}%`,
  ]);
  return section(
    "Rating and reviews by month",
    remark("The line is the rating, from one star to five. The bars are the number of reviews."),
    yearChart(yearOf(months, now)),
    html`<details class="figures"><summary>The figures, for every month</summary>
      ${table({ head: ["Month", "Rating", "Reviews", "Bad", "Answered"], rows })}
    </details>`,
  );
}

function openSection(sources: Sources, view: View, shop: string): Html {
  const open = listOpen(sources.store, { location: shop }).sort(worstFirst);
  return section(
    "What is open",
    alertTable(sources, view, open.slice(0, ALERTS_SHOWN), { namesShops: false }),
    andMore(open.length - ALERTS_SHOWN, `\`listingsd alerts --location ${shop}\` lists them.`),
  );
}

function termsInWords({ only_after, remind_after, hours, match, where }: Destination): string {
  const terms = [
    only_after ? `If still open after ${duration(only_after)}` : "At once",
    hours && "within their hours",
    (match || where) && "if their filter passes",
    remind_after && `with a reminder after ${duration(remind_after)}`,
  ];
  return terms.filter(Boolean).join(", ");
}

function readerSection({ store, forwarder }: Sources, shop: string): Html {
  const here = shopById(store, shop);
  const rows = forwarder.destinations
    .filter(({ role, stream }) => role === "reader" && ["changes", "events"].includes(stream))
    .flatMap((each) => termsOf(each).map((terms) => ({ ...each, ...terms })))
    .filter(({ locations }) => isNamedIn(locations, here))
    .map((each) => [
      each.name,
      capitalised(each.alerts?.map(codeInWords).join(", ") ?? "everything"),
      termsInWords(each),
    ]);
  return section(
    "Who hears about this shop",
    table({ head: ["Who", "Of what", "When"], rows }, "Nobody is sent this shop's alerts."),
    forwarder.faults().length > 0 ? remark("Anyone who is held for a fault in the settings is not listed.") : null,
  );
}

function listingSection({ db }: Store, shop: string): Html {
  const isFailing = isFailingListing(sql`${listings.sync_status}`, sql`${listings.action_required}`);
  const rows = db
    .select({ listing: listings, isFailing })
    .from(listings)
    .where(and(eq(listings.location_id, shop), isNull(listings.deleted_at)))
    .orderBy(desc(isFailing), listings.site_name)
    .all()
    .map(({ listing: { site_name, site_id, sync_status, issue, url }, isFailing }) => [
      linkOut(url, site_name ?? site_id) ?? site_name ?? site_id,
      html`<span class="${isFailing ? "failed" : ""}">${capitalised(listingStatus(sync_status))}</span>${issue && remark(issue)}`,
    ]);
  return section("Listings", table({ head: ["Site", "Status"], rows }));
}

function reviewSection(store: Store, view: View, title: string, where: SQL | undefined, newestBy: SQL): Html {
  const shown = store.db.select().from(reviews).where(where).orderBy(newestBy).limit(SHOWN).all();
  return section(
    title,
    shown.length > 0 ? shown.map((review) => reviewCard(store, view, review)) : remark("None."),
    andMore(
      countOf(store, reviews, where) - shown.length,
      "The manual's recipes make a spreadsheet of all the reviews.",
    ),
  );
}

function editSection(
  store: Store,
  view: View,
  title: string,
  about: SQL | undefined,
  nameOf?: (change: ChangeRow) => Cell,
): Html {
  const where = and(isNotNull(changes.previous), about);
  const shown = store.db.select().from(changes).where(where).orderBy(desc(changes.id)).limit(SHOWN).all();
  const rows = shown.map((change) => {
    const [record, previous] = [objectOf(parseJson(change.record)), objectOf(parseJson(change.previous ?? ""))];
    const edits = editsOf(record, previous, "content", ...REPLY_FIELDS).map((line) => html`<p>${line}</p>`);
    // A message would show only where the texts differ, and here there is room for the whole.
    if ("content" in previous)
      edits.push(
        html`<p class="words">Text: ${textOf(record.content) || "none"}</p><p class="words faint">It was: ${textOf(previous.content) || "none"}</p>`,
      );
    return [timeOf(view, change.changed_at), html`${nameOf?.(change)}${edits}`];
  });
  return section(
    title,
    table({ head: ["Seen", "What changed"], rows }, "None has been seen."),
    andMore(countOf(store, changes, where) - shown.length, "`listingsd changes` lists them."),
  );
}

function authorOf({ resource_id, record }: ChangeRow): Html {
  return html`<p>${linkToStory(resource_id, `Review by ${textOf(objectOf(parseJson(record)).authorName) || "someone"}`)}</p>`;
}

export function shopPage(sources: Sources, view: View, id: string): HtmlPage {
  const { store } = sources;
  const shop = store.db.select().from(locations).where(eq(locations.id, id)).get();
  if (!shop) throw new Refusal(404, `no shop with the number ${id} has been read from the provider`);

  const isHere = eq(reviews.location_id, id);
  const isEditedReview = and(
    inArray(changes.resource_id, store.db.select({ id: reviews.id }).from(reviews).where(isHere)),
    sql`(${changes.previous} -> 'rating' NOT NULL OR ${changes.previous} -> 'content' NOT NULL)`,
  );
  const isOfProfile = and(eq(changes.resource_id, id), eq(changes.type, "location.updated"));
  const sections = [
    heading(store, shop),
    openSection(sources, view, id),
    ratingSection(store, view, id),
    readerSection(sources, id),
    listingSection(store, id),
    reviewSection(store, view, "Latest reviews", and(isHere, isNull(reviews.deleted_at)), desc(reviews.posted_at)),
    reviewSection(store, view, "Removed reviews", and(isHere, isNotNull(reviews.deleted_at)), desc(reviews.deleted_at)),
    editSection(store, view, "Edited reviews", isEditedReview, authorOf),
    editSection(store, view, "Earlier values of the profile", isOfProfile),
  ];
  return {
    title: `${view.name}: ${placeOf(store, id)}`,
    header: headerOf(view),
    main: html`${sections}`,
    isLive: true,
  };
}
