// A year in the sandbox's shops, with the things that owners look for, so that the page and the reports can be judged there.

import { DAY, HOUR } from "../lib/clock.ts";
import type { Account, NewReview } from "./provider/account.ts";
import { OPINIONS, SITES, type SimLocation, type SimReview } from "./provider/bakery.ts";

interface Fortune {
  /** The usual rating a year ago, and today. */
  before: number;
  today: number;
  /** The days between reviews, and since the last. */
  everyDays: number;
  quietDays?: number;
}

/** The shops take these in turn. */
const FORTUNES = [
  { before: 4.4, today: 4.6, everyDays: 3 },
  { before: 3.0, today: 4.6, everyDays: 4 },
  { before: 4.7, today: 2.8, everyDays: 4 },
  { before: 3.9, today: 3.9, everyDays: 9 },
] as const;

export const SLOW: Fortune = { before: 4.1, today: 4.1, everyDays: 20 };
export const QUIET: Fortune = { before: 4.5, today: 4.5, everyDays: 25, quietDays: 150 };

export function fortuneOf(index: number): Fortune {
  return FORTUNES[index % FORTUNES.length] ?? FORTUNES[0];
}

const OTHER_OPINIONS = [
  "Ordered a birthday cake a week ahead, and nobody had written it down. The manager was out, and no one rang back.",
  "The croissants have got smaller and dearer.",
  "Fine for a quick loaf.",
  "Proper sourdough.\nParking is tight on Saturdays.",
  "They remembered my order on the second visit!",
];

const APOLOGY = "We are sorry. Please ask for the manager next time.";

/** Every bad review has its reply, so that the first alert anyone gets is one that they triggered. */
export function addPast(account: Account, location: SimLocation, fortune: Fortune, nowMs: number): void {
  const { random } = account;
  for (const site of SITES) account.submit(location, site);
  const { before, today, everyDays, quietDays = 1 } = fortune;
  for (let daysAgo = 365; daysAgo > quietDays; daysAgo -= 2 * everyDays * random.next()) {
    const usual = today + ((before - today) * daysAgo) / 365;
    const rating = random.chance(0.04) ? 1 : Math.min(5, Math.round(usual + 2 * (random.next() - 0.5)));
    const content = random.pick([OPINIONS[rating - 1], OTHER_OPINIONS[rating - 1], ""]) ?? "";
    const postedAt = nowMs - Math.round(daysAgo * DAY);
    const review = account.addReview(location, { rating, content, postedAt });
    if (rating <= 2) account.reply(review, APOLOGY, postedAt + 5 * HOUR);
    else if (random.chance(0.3)) account.reply(review, "Thank you for telling us.", postedAt + 20 * HOUR);
  }
}

/**
 * Adds reviews that went unanswered, and one whose reply was refused. All are too old to open an alert. Returns a function
 * that edits one review and removes another, for when the mirror has seen them as they were.
 */
export function addLooseEnds(account: Account, location: SimLocation, nowMs: number): () => void {
  const post = (daysAgo: number, review: NewReview): SimReview =>
    account.addReview(location, { ...review, postedAt: nowMs - daysAgo * DAY });
  post(200, { rating: 2, content: "The door said open at six, and it was locked at half past." });
  post(40, { rating: 1, content: "Charged twice for one loaf, and I am still waiting for the refund." });
  const refused = post(55, { rating: 1, content: "There were nuts in a bun that was sold as nut-free." });
  account.reply(refused, APOLOGY, nowMs - 54 * DAY).interactionStatus = "FAILED";
  const edited = post(70, { rating: 2, content: "My order was missing the rye." });
  const removed = post(90, { rating: 1, content: "The worst tyre fitting that I have ever had." });
  return () => {
    account.editReview(edited, { rating: 4, content: "My order was missing the rye, but they brought it round." });
    account.reviews.remove(removed);
  };
}
