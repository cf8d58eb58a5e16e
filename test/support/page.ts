// Reads the page as a person would, and makes an account that has something in each of its views.

import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { DAY, MINUTE } from "./harness.ts";
import { withReaders } from "./readers.ts";

export const htmlAt = async (h, path) => (await h.fetchAdmin(path)).text();

export const wordsIn = (html) =>
  html
    .replace(/<head>.*<\/head>|<[^>]+>/gs, " ")
    .replaceAll("&quot;", '"')
    .replaceAll("&amp;", "&")
    .replace(/\s+/g, " ");

export const sectionIn = (html, heading) => html.split("<section").find((part) => part.includes(`<h2>${heading}`));

/** The path of the first link whose words match. */
export function linkIn(html, words) {
  const [, href] = [...html.matchAll(/<a [^>]*href="(\?[^"]*)"[^>]*>([^<]*)/g)].find((link) => link[2].match(words));
  return `/${href.replaceAll("&amp;", "&")}`;
}

export const LONG_NAME = `The Old Kettle & Crumb Bakehouse at ${"Llanfairpwllgwyngyll".repeat(3)}`;

/** The first shop has a long name, and more of everything than a view has room for. The third is archived. */
export async function troubledChain() {
  const { h, chat, swept } = await withReaders(
    { [`ann-${"marie".repeat(8)}`]: { alerts: ["bad_reviews"] } },
    { account: { locations: 3, reviews: 0 } },
  );
  const add = (shop, daysAgo, fields) =>
    h.account.addReview(shop, { postedAt: h.world.clock.now() - daysAgo * DAY, ...fields });
  const old = add(h.location, 40, { rating: 1, title: "Éclair was 100% stale", content: null });
  h.account.reply(old, "So sorry.").interactionStatus = "FAILED";
  h.account.reply(add(h.location, 41, { rating: 2, content: "A cold éclair." }), "We will warm it.");
  const bad = Array.from({ length: 27 }, (_, day) =>
    add(h.location, day, { rating: 2, authorName: "Wolfe".repeat(12) }),
  );
  const good = Array.from({ length: 12 }, (_, index) =>
    add(h.location, 95 + index, { rating: 5, content: `Visit ${index}.` }),
  );
  for (const daysAgo of [1, 2, 150]) add(h.locations[1], daysAgo, { rating: 4 });
  add(h.locations[2], 3, { rating: 5 });
  h.account.submit(h.location, SITES[1], `No website at https://example.com/${"path".repeat(30)}`);
  await h.run(2 * MINUTE);
  h.account.archive(h.locations[2]);
  for (let edit = 0; edit < 7; edit++) {
    h.account.editLocation(h.location, { name: LONG_NAME, phone: `207555100${edit}` });
    h.account.editReview(good[edit], { content: "w".repeat(100) });
    await h.run(MINUTE);
  }
  await swept("reviews", () => h.account.reviews.remove(good[11]));
  return { h, chat, bad };
}
