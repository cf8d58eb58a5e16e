// Live listings and a year of reviews for a shop in the sandbox, so that the page and the reports can be judged there.

import { DAY, HOUR } from "../lib/clock.ts";
import type { Account } from "./provider/account.ts";
import { OPINIONS, SITES, type SimLocation } from "./provider/bakery.ts";

/** The usual rating a year ago and today, and the days between reviews. The shops take these in turn. */
const FORTUNES = [
  { before: 4.4, today: 4.6, everyDays: 3 },
  { before: 3.0, today: 4.6, everyDays: 4 },
  { before: 4.7, today: 2.8, everyDays: 4 },
  { before: 3.9, today: 3.9, everyDays: 9 },
] as const;

const OTHER_OPINIONS = [
  "Ordered a birthday cake a week ahead, and nobody had written it down. The manager was out, and no one rang back.",
  "The croissants have got smaller and dearer.",
  "Fine for a quick loaf.",
  "Proper sourdough.\nParking is tight on Saturdays.",
  "They remembered my order on the second visit!",
];

/** Every bad review has its reply, so that the first alert anyone gets is one that they triggered. */
export function addPast(account: Account, location: SimLocation, index: number, nowMs: number): void {
  const { random } = account;
  for (const site of SITES) account.submit(location, site);
  const { before, today, everyDays } = FORTUNES[index % FORTUNES.length] ?? FORTUNES[0];
  for (let daysAgo = 365; daysAgo > 1; daysAgo -= 2 * everyDays * random.next()) {
    const usual = today + ((before - today) * daysAgo) / 365;
    const rating = random.chance(0.04) ? 1 : Math.min(5, Math.round(usual + 2 * (random.next() - 0.5)));
    const content = random.pick([OPINIONS[rating - 1], OTHER_OPINIONS[rating - 1], ""]) ?? "";
    const postedAt = nowMs - Math.round(daysAgo * DAY);
    const review = account.addReview(location, { rating, content, postedAt });
    if (rating <= 2) account.reply(review, "We are sorry. Please ask for the manager next time.", postedAt + 5 * HOUR);
    else if (random.chance(0.3)) account.reply(review, "Thank you for telling us.", postedAt + 20 * HOUR);
  }
}
