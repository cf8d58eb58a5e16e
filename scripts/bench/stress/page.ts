import { SECOND } from "../../../src/lib/clock.ts";
import { numeral } from "../../../src/lib/text.ts";
import { median } from "../report.ts";
import type { Site } from "../rig.ts";
import { startWithChats, timeBadReviews } from "./alerts.ts";
import { record, timed } from "./measure.ts";

const ROUNDS = 5;
const SEARCH = "/?page=reviews&q=éclair";

/** Times each page at 250 shops, and then the alerts while the front page and a search are asked for without a pause. */
export async function page(site: Site): Promise<void> {
  const { server, account, messages } = await startWithChats(site);
  const [busiest] = account.listedLocations();
  const review = account.reviews.at(busiest?.databaseId ?? 0)[0];
  const pages = {
    "the front page": "/",
    "the busiest shop's page": `/?shop=${busiest?.databaseId}`,
    "the open alerts": "/?page=alerts",
    "the shops, sorted": "/?page=shops&sort=rating",
    "the reviews": "/?page=reviews",
    "the unanswered reviews, far down": "/?page=reviews&unanswered=1&p=500",
    "a search of the reviews": "/?page=reviews&q=cold+coffee",
    "a search that finds nothing": SEARCH,
    "the busiest shop's edits": `/?page=edits&shop=${busiest?.databaseId}`,
    "the service's page": "/?page=service",
    "a review's page": `/?id=${review?.id}`,
  };
  for (const [name, path] of Object.entries(pages)) {
    const times: number[] = [];
    while (times.length < ROUNDS) times.push(await timed(() => site.ask(path)));
    record(`${name}, the median`, median(times), SECOND);
    console.log(`the slowest: ${numeral(Math.max(...times))} ms`);
  }

  let isOpen = true;
  const reading = (async (): Promise<void> => {
    while (isOpen) for (const path of ["/", SEARCH]) await site.ask(path);
  })();
  const delays = await timeBadReviews(site, account, messages);
  isOpen = false;
  await reading;
  record("a bad review's webhook to its reader meanwhile, the median", median(delays), 3 * SECOND);
  await server.stop();
}
