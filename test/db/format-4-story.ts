// What happened while `fixtures/tellings-in-format-4.sql` was written by the last version that used that format. Played
// again with no service running, it leaves the simulated provider in agreement with that file.

import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { MINUTE, NO_SWEEPS } from "../support/harness.ts";

export const OPTIONS = { account: { locations: 3, reviews: 0 }, settings: { sweeps: NO_SWEEPS } };

const KINDS = ["bad_reviews", "broken_connections", "refused_posts", "profile_changes"];

/** The chat refused every message for "down" and "routine" with a 503. */
export const READERS = {
  owner: { alerts: KINDS },
  mill: { alerts: KINDS, locations: ["KC-2"] },
  evening: { alerts: ["bad_reviews", "refused_posts"], hours: "18:00-22:00" },
  patient: { alerts: ["bad_reviews", "broken_connections"], only_after: "2d" },
  reminded: { alerts: ["broken_connections"], remind_after: "1h" },
  down: { alerts: ["refused_posts", "profile_changes"] },
  routine: { match: ["review.created"], locations: ["KC-3"] },
};

export const APP = { name: "app", alerts: KINDS };

/** The Google account serves the first two shops. */
export function beforeTheInstall({ account, locations }) {
  const [id] = account.connections.keys();
  account.listings.get(locations[1].databaseId).get(SITES[0].id).connectedAccountId = id;
}

export async function afterTheInstall(h) {
  const { account } = h;
  const [harbor, mill, depot] = h.locations;
  const [connection] = account.connections.values();
  await h.run(5 * MINUTE);
  const review = account.addReview(harbor, { rating: 2, content: "Cold coffee." });
  account.addReview(depot, { rating: 5, content: "Lovely rye." });
  account.editLocation(mill, { phone: "2075550199" });
  await h.run(11 * MINUTE);
  for (const shop of [harbor, mill]) account.expire(connection, shop);
  account.editReview(review, { rating: 1 });
  account.publishPost(account.addPost(h.locations, "Pies"), "Too small.");
  await h.run(11 * MINUTE);
  return { review, connection };
}
