// A chain with a winter and spring of reviews, and its figures worked out from the provider's records alone.

import { Random } from "../../src/sandbox/provider/random.ts";
import { DAY, HOUR, prepared } from "../support/harness.ts";

export const ZONE = "America/New_York";

const localDays = new Intl.DateTimeFormat("en-CA", { timeZone: ZONE });
export const dayOf = (time) => localDays.format(new Date(time));

/** Summer time begins there on 8 March 2026. Some reviews lie on either side of the midnights that end a period. */
const EDGES = [
  "2026-03-01T05:00:00Z",
  "2026-03-02T05:00:00Z",
  "2026-03-09T04:00:00Z",
  "2026-03-16T04:00:00Z",
  "2026-04-01T04:00:00Z",
];

/** Not yet started. Its reviews are dated up to `until`, which may be after `at`. */
export async function chain({ at, until = at, settings }) {
  const h = await prepared({ at, settings, account: { locations: 3, reviews: 0 } });
  const random = new Random(7);
  const times = [
    ...EDGES.flatMap((edge) => [Date.parse(edge) - 1000, Date.parse(edge)]).filter((time) => time <= Date.parse(until)),
    ...Array.from({ length: 150 }, () => Date.parse(until) - Math.floor(random.next() ** 2 * 200 * DAY)),
  ];
  h.account.quietly(() => {
    for (const postedAt of times) {
      const review = h.account.addReview(random.pick(h.locations), {
        rating: random.pick([null, 1, 2, 3, 4, 5, 5]),
        postedAt,
      });
      const answer = (afterHours) => h.account.reply(review, "Thank you.", postedAt + Math.round(afterHours * HOUR));
      if (random.chance(0.2)) answer(1).interactionStatus = "FAILED";
      else if (random.chance(0.6)) answer(2 + 70 * random.next());
    }
  });
  return h;
}

/** For the reviews of these shops that were written from one local day to another. */
export function expectedFigures(h, shops, firstDay, lastDay, isMeant = () => true) {
  const reviews = shops
    .flatMap(({ databaseId }) => h.account.reviews.at(databaseId))
    .filter(isMeant)
    .filter(({ date }) => dayOf(date) >= firstDay && dayOf(date) <= lastDay);
  const stars = reviews.flatMap(({ rating }) => rating ?? []);
  const hours = reviews
    .flatMap(({ date, responses = [] }) => {
      const answers = responses.filter(({ interactionStatus }) => interactionStatus !== "FAILED");
      return answers.length > 0
        ? (Math.min(...answers.map((each) => Date.parse(each.date))) - Date.parse(date)) / HOUR
        : [];
    })
    .sort((a, b) => a - b);
  const middle = hours.slice((hours.length - 1) >> 1, (hours.length >> 1) + 1);
  const mean = (values) => (values.length > 0 ? values.reduce((sum, each) => sum + each) / values.length : null);
  return {
    reviews: reviews.length,
    rated: stars.length,
    rating: mean(stars),
    bad: stars.filter((each) => each <= 2).length,
    answered: hours.length,
    percentAnswered: reviews.length > 0 ? Math.round((100 * hours.length) / reviews.length) : null,
    medianHours: mean(middle),
  };
}
