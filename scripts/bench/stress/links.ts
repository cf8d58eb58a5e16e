import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ensureLinkKey, linkFor } from "../../../src/inbox/page-links.ts";
import { SECOND } from "../../../src/lib/clock.ts";
import { numeral } from "../../../src/lib/text.ts";
import { median } from "../report.ts";
import type { Site } from "../rig.ts";
import { startWithChats, timeBadReviews } from "./alerts.ts";
import { flood, record, slowestDuring } from "./measure.ts";
import { mailStandIn } from "./people.ts";

const FLOOD_SECONDS = 30;
const BAD_REVIEWS = 7;
const VIEWS = ["", "?page=alerts", "?page=reviews&q=éclair"];
/** Two owners, and ten managers of ten shops each. */
const SHOPS = ["all", "all", ...Array.from({ length: 10 }, (_, area) => `KC-${area + 10}?`)];
const addressOf = (person: number): string => `person${person}@example.com`;

/** Asks for one view after another, since the pages of someone who asks for many at once are refused, not built. */
async function browse(link: string, untilMs: number): Promise<number[]> {
  const statuses: number[] = [];
  while (performance.now() < untilMs) {
    const answer = await fetch(link + VIEWS[statuses.length % VIEWS.length]);
    await answer.text();
    statuses.push(answer.status);
    if (!answer.ok) await delay(100);
  }
  return statuses;
}

function checkAnswers(what: string, statuses: number[], usual: number): void {
  const counts = [...new Set(statuses)].map(
    (each) => `${statuses.filter((status) => status === each).length} × ${each}`,
  );
  console.log(`${what}: ${counts.join(", ")}`);
  if (!statuses.includes(usual) || statuses.some((status) => status !== usual && status !== 429))
    throw new Error(`${what} should get ${usual} at least once, and otherwise 429`);
}

/** Floods the public port with good and wrong links to people's pages, while webhooks and bad reviews arrive. */
export async function links(site: Site): Promise<void> {
  const rows = SHOPS.map((shops, person) => `${addressOf(person)},${shops}`);
  writeFileSync(join(site.folder, "people.csv"), ["email,locations", ...rows].join("\n"));
  const { server, account, messages } = await startWithChats(site, {
    mail: { url: await mailStandIn([]), from: "alerts@example.com" },
    // Only mails name this address. The links below lead straight to the receiver.
    people: { file: "people.csv", page_url: "http://127.0.0.1" },
  });
  const signer = { url: new URL(server.url).origin, key: ensureLinkKey(site.database) };
  const linkOf = (person: number, key = signer.key): string =>
    linkFor({ ...signer, key }, addressOf(person), Date.now());
  const wrongLink = linkOf(0, "another key");

  async function trouble(): Promise<void> {
    const endsAt = performance.now() + FLOOD_SECONDS * SECOND;
    const [delays, floods, wrong, ...good] = await Promise.all([
      timeBadReviews(site, account, messages, BAD_REVIEWS),
      Promise.all([linkOf(0), wrongLink].map((link) => flood(link, 64, FLOOD_SECONDS))),
      browse(wrongLink, endsAt),
      ...SHOPS.map((_, person) => browse(linkOf(person), endsAt)),
    ]);
    console.log(
      `wrk's requests with a good link and a wrong one: ${floods.map((count) => numeral(count)).join(" and ")}`,
    );
    checkAnswers("good links", good.flat(), 200);
    checkAnswers("wrong links", wrong, 404);
    record("a bad review's webhook to its reader in a flood of links, the median", median(delays), 3 * SECOND);
    record(
      "all those alerts, which must fall within the flood",
      delays.reduce((sum, each) => sum + each),
      FLOOD_SECONDS * SECOND,
    );
    console.log(`each of them: ${delays.map((each) => numeral(each)).join(" / ")} ms`);
  }
  record("the slowest webhook in a flood of links", await slowestDuring(site, trouble), SECOND);
  await server.stop();
}
