// Alerts as they reach a mailbox.

import { expect, it } from "vitest";
import { siteOf } from "../../src/provider/connections.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { reviewEvent } from "../support/events.ts";
import { DAY, HOUR, MINUTE } from "../support/harness.ts";
import { withPeople } from "../support/people.ts";
import { tracesIn } from "../support/traces.ts";

const HARBOR = "Kettle & Crumb Harbor Street";
const previewOf = ({ html }) => /display:none;.*?>(.*?)&#847;/.exec(html)[1];
const headingOf = ({ html }) => /<h1.*?>(.*?)<\/h1>/.exec(html)[1].replace("&amp;", "&");
const inThreadOf = ({ messageId, subject }) => ({
  inReplyTo: messageId,
  references: messageId,
  subject: `Re: ${subject}`,
});

async function withRows(...rows) {
  const { h, server } = await withPeople(["email,locations,alerts,only_after,remind_after", ...rows]);
  async function mails(edit = () => {}, waitMs = MINUTE) {
    await edit();
    await h.run(waitMs);
    return server.mails.splice(0).filter(({ subject }) => !subject.startsWith("Problem"));
  }
  const review = (fields, shop = h.location) => h.account.addReview(shop, { rating: 1, authorName: "Ann", ...fields });
  return { h, mails, review };
}

it("says where, how bad and what was said before the mail is opened, and what the button does", async () => {
  const { mails, review } = await withRows("bo@example.com,all,bad_reviews,,");
  const { permalink } = review({ content: "Cold coffee." });
  const [mail] = await mails();
  expect(mail.subject).toBe(`1-star review at ${HARBOR}: "Cold coffee." (Ann)`);
  expect(previewOf(mail)).toBe("★☆☆☆☆ by Ann on Google · Cold coffee.");
  expect(mail.html).toMatch(new RegExp(`<a href="${permalink}"[^>]*>Answer on Google</a>`));
  expect(mail.text).toContain(`Answer on Google: ${permalink}`);
});

it("gives each alert a subject of its own, and puts its reminder in its thread", async () => {
  const { h, mails, review } = await withRows('bo@example.com,all,"bad_reviews, failing_listings",,1d');
  const firsts = [];
  for (const content of ["Cold.", "Stale.", "", ""]) firsts.push(...(await mails(() => review({ content }), HOUR)));
  firsts.push(...(await mails(() => h.account.submit(h.location, SITES[1], "No website."))));
  expect(new Set(firsts.map(({ subject }) => subject)).size).toBe(5);
  expect(firsts.filter(({ inReplyTo }) => inReplyTo)).toEqual([]);

  await h.restart();
  const reminders = await mails(undefined, DAY);
  expect(reminders).toMatchObject(firsts.map(inThreadOf));
  expect(headingOf(reminders[0])).toBe(`Reminder: Unanswered bad review at ${HARBOR}`);
  expect(previewOf(reminders[0])).toMatch(/^Reminder · Unanswered for 1 day · .*Cold\.$/);
});

it("puts worse news in the first mail's thread, though the stars and the words have changed", async () => {
  const { h, mails, review } = await withRows("bo@example.com,all,bad_reviews,,");
  const slow = review({ rating: 2, content: "Slow." });
  const [first] = await mails();
  const [worse] = await mails(() => h.account.editReview(slow, { rating: 1, content: "Never again." }));
  expect(worse).toMatchObject(inThreadOf(first));
  expect(headingOf(worse)).toBe(`Got worse: Review lowered at ${HARBOR}`);
  expect(previewOf(worse)).toBe("Got worse · ★☆☆☆☆ by Ann on Google (was ★★☆☆☆) · Never again.");
});

it("keeps nothing of an erased review for the subject of a later mail", async () => {
  const { h, mails, review } = await withRows("bo@example.com,all,bad_reviews,,1d");
  const { id } = review({ authorName: "Quillfeather", content: "Ask Quillfeather." });
  const [first] = await mails();
  await h.admin("/v1/forget", { review: id, erase: true });
  const later = await mails(undefined, DAY);
  expect(later).toMatchObject([{ inReplyTo: first.messageId, subject: `Re: 1-star review at ${HARBOR}` }]);
  expect(tracesIn(h.database, /quillfeather/i)).toEqual([]);
});

it("tells someone who waits how long a review has gone unanswered, and who was told when", async () => {
  const { h, mails, review } = await withRows(
    "shop@example.com,KC-1,bad_reviews,,1d",
    "area@example.com,all,bad_reviews,2d,",
  );
  for (const shop of h.locations) review({ content: "Cold." }, shop);
  const all = await mails(undefined, 2 * DAY + HOUR);
  const at = (shop) =>
    all.find(({ recipients, subject }) => recipients[0] === "area@example.com" && subject.includes(shop));
  expect(at(HARBOR).subject).toBe(`Unanswered for 2 days: 1-star review at ${HARBOR}: "Cold." (Ann)`);
  expect(at(HARBOR).text).toMatch(/shop@example.com was told on Mon 2 Mar 2026, \S+ UTC, and reminded on Tue 3 Mar/);
  expect(at(HARBOR).text).not.toContain("New");
  expect(at("Mill Pond").text).toContain("Nobody was told before you.");
});

it("takes a review's title for its words, in an alert, a routine message and an event", async () => {
  const { h, mails, review } = await withRows("bo@example.com,all,bad_reviews,,");
  const [alert] = await mails(() => review({ title: "Rude staff", content: "" }));
  expect([alert.subject, alert.text]).toEqual(Array(2).fill(expect.stringContaining("Rude staff")));

  const destination = ["changes", "events"].map((stream) => ({
    name: stream,
    stream,
    type: "email",
    to: `${stream}@example.com`,
  }));
  await mails(() => h.reload({ destination }));
  const event = reviewEvent();
  Object.assign(event.data.interaction, { title: "Fine rye", content: null });
  await h.send(event);
  review({ rating: 5, title: "Lovely buns", content: "" });
  const texts = (await mails()).map(({ recipients, text }) => `${recipients} ${text}`);
  expect(texts).toContainEqual(expect.stringMatching(/^changes@.*Lovely buns/s));
  expect(texts).toContainEqual(expect.stringMatching(/^events@.*Fine rye/s));
});

it("groups a list by shop, and follows it with its reminder", async () => {
  const { h, mails, review } = await withRows("bo@example.com,all,bad_reviews,,1d");
  h.account.quietly(() => [0, 1, 0, 1, 0, 1].map((shop) => review({ content: `Cold at ${shop}.` }, h.locations[shop])));
  const [list] = await mails(() => h.reconcile({ family: "reviews" }));
  const groups = list.text.split("\n\n").filter((group) => group.includes("•"));
  expect(groups.map((group) => group.match(/^Kettle.*|Cold at \d/gm)).sort()).toEqual([
    [HARBOR, ...Array(3).fill("Cold at 0")],
    ["Kettle & Crumb Mill Pond", ...Array(3).fill("Cold at 1")],
  ]);
  expect(list.html.match(/<h2|>Answer on Google</g)).toHaveLength(8);
  expect(await mails(undefined, DAY)).toMatchObject([{ inReplyTo: list.messageId }]);
});

it.each([
  ["maps.google.com", "Google"],
  ["www.tripadvisor.co.uk", "Tripadvisor"],
  ["LinkedInAccount", "LinkedIn"],
  ["Google Maps", "Google"],
  ["www.townguide.example", "townguide.example"],
  ["google.evil.example", "google.evil.example"],
  ["applebees.com", "applebees.com"],
])("calls %s %s", (given, name) => expect(siteOf(given)).toBe(name));
