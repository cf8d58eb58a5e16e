import { expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { backfilled, edited, SECOND } from "../support/harness.ts";

const lastChange = (h) => {
  const { record, previous, ...change } = h.all("SELECT * FROM changes ORDER BY id DESC")[0];
  return { ...change, record: JSON.parse(record), previous: JSON.parse(previous) };
};

it("logs the record afterwards, and the old values of only the fields that changed", async () => {
  const h = await backfilled();
  h.account.editLocation(h.location, { phone: "2075550199" });
  await h.run(2 * SECOND);
  const change = lastChange(h);
  expect(change).toMatchObject({
    type: "location.updated",
    resource_id: "7001",
    location_id: "7001",
    record: { phone: "2075550199" },
  });
  expect(change.previous).toEqual({ phone: "2075550100" });
});

it("stores the REST rating, never the webhook's", async () => {
  const h = await backfilled();
  const { id, content, authorName, date } = h.account.addReview(h.location, { rating: 4 });
  await h.run(2 * SECOND);
  expect(h.value("SELECT body ->> '$.data.interaction.rating' FROM events")).toBe(8);
  expect(h.all("SELECT * FROM reviews WHERE id = ?", id)).toMatchObject([
    {
      location_id: "7001",
      site: "maps.google.com",
      author_name: authorName,
      rating: 4,
      content,
      posted_at: date,
      responded: 0,
    },
  ]);
});

it("takes an absent shared field for null, and keeps a field that only the other endpoint returns", async () => {
  const h = await backfilled();
  h.account.editLocation(h.location, { description: undefined });
  await h.run(2 * SECOND);
  const { record, previous } = lastChange(h);
  expect(Object.keys(previous)).toEqual(["description"]);
  expect(record).not.toHaveProperty("description");
  expect(record.googleVerificationStatus.status).toBe("NOT_CONNECTED");
});

it.each([
  [
    "a null for an absent key",
    "/listings/premium",
    ([listing]) => Object.assign(listing, { syncIssue: undefined, issueType: null }),
  ],
  ["a field of one endpoint, first seen", "/locations-by-ids", ([location]) => (location.tagline = "New")],
  ["coordinates as numbers", "/locations-by-ids", ([location]) => (location.latitude = Number(location.latitude))],
  [
    "keys in another order",
    "/listings/premium",
    ([listing]) => (listing.site = Object.fromEntries(Object.entries(listing.site).reverse())),
  ],
  [
    "a reply's status in title case",
    "/reviewDetails",
    ({ interactions }) => (interactions[0].responses[0].interactionStatus = "Confirmed"),
  ],
  [
    "a date in another form",
    "/reviewDetails",
    ({ interactions: [review] }) => (review.date = review.date.replace("Z", "000+00:00")),
  ],
  ["an answered review without its replies", "/reviewDetails", ({ interactions }) => delete interactions[0].responses],
  [
    "the overview's moving figures",
    "/review-analytics",
    ({ stats }) => stats.splice(0, 1, { ...stats[0], delta: 9 }, { name: "new-reviews", value: 3 }),
  ],
])("sees no change in %s", async (_, part, edit) => {
  const h = await backfilled();
  h.intercept = ({ path, next }) => (path.includes(part) ? edited(next, edit) : null);
  await h.reconcile({}, 100 * SECOND);
  expect(h.requestsTo(part)).not.toEqual([]);
  expect(h.news()).toEqual([]);
  expect(await h.problems()).toEqual([]);
});

it("reads the parent platform's spellings", async () => {
  const h = await backfilled();
  Object.assign([...h.account.connections.values()][0], { status: "ConnectionIssue", connectivityIssue: "EXPIRED" });
  await h.reconcile({ family: "connections" });
  expect(h.all("SELECT status, issue FROM connection_problems")).toEqual([
    { status: "ConnectionIssue", issue: "EXPIRED" },
  ]);
});

it("shows in the views only what needs a person", async () => {
  const h = await backfilled({ account: { locations: 2 } });
  expect(["unanswered_reviews", "listing_problems", "connection_problems"].map((view) => h.count(view))).toEqual([
    0, 0, 0,
  ]);
  for (const location of h.locations) {
    h.account.submit(location, SITES[1], "No website.");
    h.account.addReview(location, { rating: 2 });
    h.account.reply(h.account.addReview(location), "Thanks.");
  }
  h.account.expire([...h.account.connections.values()][0], h.location);
  await h.run(5 * SECOND);
  h.account.archive(h.locations[1]);
  await h.run(5 * SECOND);

  const location_name = h.location.name;
  expect(h.all("SELECT * FROM unanswered_reviews")).toMatchObject([{ location_name, rating: 2 }]);
  expect(h.all("SELECT * FROM listing_problems")).toMatchObject([
    { location_name, site_name: "Bing", issue: "No website." },
  ]);
  expect(h.all("SELECT * FROM connection_problems")).toMatchObject([
    { status: "CONNECTIVITY_ISSUE", issue: "EXPIRED" },
  ]);
});
