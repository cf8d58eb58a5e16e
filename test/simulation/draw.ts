// What one seed stands for: the account, the provider's ways, the readers, and what befalls them in what order.

import { DAY, HOUR, MINUTE, SECOND } from "../../src/lib/clock.ts";
import { Random } from "../../src/sandbox/provider/random.ts";
import { STORE_IDS } from "./business.ts";
import { HAPPENINGS, UNDER_RULES } from "./happenings.ts";
import { SPELLINGS } from "./reviews.ts";
import { FILTERS } from "./terms.ts";

/** `flagged_reviews` is added to the rows of a seed that has words. */
export const KINDS = [
  "bad_reviews",
  "failing_listings",
  "broken_connections",
  "refused_posts",
  "removed_reviews",
  "profile_changes",
];

const BUSY_MS = 26 * HOUR;
/** Two of these fall just before a change of daylight saving time in New York, and one before London's. */
const STARTS = ["2026-03-06T15:07Z", "2026-03-27T21:41Z", "2026-06-09T04:13Z", "2026-10-30T11:29Z"];
const ZONES = ["UTC", "America/New_York", "Europe/London", "Asia/Kolkata"];
const HOURS = ["08:00-20:00", "Mon-Sat 08:00-20:00", "22:00-06:00"];
const PAST = ["lateBadReview", "lateBadReview", "badReview", "failListing", "breakAccount", "suspend", "refusePost"];
const DAMAGEABLE = ["reviews", "reviews", "locations", "listings", "changes", "alerts", "tellings", "deliveries"];
export const SMTP_COMMANDS = ["CONN", "AUTH PLAIN", "MAIL FROM", "RCPT TO", "DATA"];
const REFUSAL_WORDS = ["tenant", "embargo", "abgelehnt", "politique", "gate", "ledger", "withheld", "rule 7", "<b>"];

const maybe = (random, chance, choices) => (random.chance(chance) ? random.pick(choices) : undefined);
const some = (random, choices) => [...new Set([random.pick(choices), ...choices.filter(() => random.chance(0.5))])];

/** Durations are in hours. */
function drawRow(random, type) {
  const scope = {
    alerts: random.pick([KINDS, some(random, KINDS), type === "http" ? KINDS : undefined]),
    locations: maybe(random, 0.55, [["N-*"], ["S-*"], some(random, STORE_IDS), some(random, STORE_IDS)]),
  };
  if (type === "http") return scope;
  return { ...scope, remind_after: maybe(random, 0.45, [3, 12]), only_after: maybe(random, 0.25, [2, 8]) };
}

/** What a reader takes, and when. A reload can draw these again. */
function drawTerms(random, type) {
  const rows = Array.from({ length: type === "person" ? 1 + random.below(3) : 1 }, () => drawRow(random, type));
  const filter = type === "person" ? undefined : maybe(random, 0.25, Object.keys(FILTERS));
  if (type === "http") return { rows, filter };
  return { rows, filter, hours: maybe(random, 0.3, HOURS), timezone: random.pick(ZONES) };
}

/** A "person" is in the sheet. */
function drawReader(random, name) {
  const type = random.pick(["slack", "slack", "email", "person", "person", "http"]);
  const hasTwoAddresses = (type === "email" || type === "person") && random.chance(0.3);
  return { name, type, hasTwoAddresses, terms: drawTerms(random, type) };
}

function drawReport(random, readers) {
  const to = readers.filter(({ type }) => type !== "http").map(({ name }) => name);
  if (to.length === 0 || random.chance(0.5)) return [];
  return [{ name: "tally", hours: random.pick([[8], [6, 18]]), timezone: random.pick(ZONES), to: some(random, to) }];
}

/** The default schedules cost several times as much to run, so few seeds have them. */
function drawSweeps(areDefault, random) {
  if (areDefault) return { settings: {}, quickestMs: 15 * MINUTE, slowestMs: DAY };
  const hours = random.pick([2, 3]);
  const often = `*/${hours} * * *`;
  const settings = {
    locations: `5 ${often}`,
    connections: `5 ${often}`,
    reviews: `${random.pick([0, 10])} ${often}`,
    review_counts: "15 */6 * * *",
    listings: "25 */6 * * *",
    posts: "35 */6 * * *",
    reviews_full: "45 */6 * * *",
    stats: "55 */6 * * *",
  };
  return { settings, quickestMs: hours * HOUR, slowestMs: 6 * HOUR };
}

const drawHappening = (random, among = HAPPENINGS) =>
  random.pick(Object.keys(among).flatMap((name) => Array(among[name].weight).fill(name)));

/** Each is a step that run.ts knows by its `fault`. */
function drawFault(random, readers) {
  const meanwhile = Array.from({ length: random.below(4) }, () => drawHappening(random));
  const downMs = random.pick([SECOND, 10 * MINUTE, 3 * HOUR]);
  const reader = random.pick(readers);
  const forMs = random.pick([2 * MINUTE, 30 * MINUTE, 4 * HOUR]);
  return random.pick([
    { fault: "providerOutage", forMs, status: random.pick([429, 500, 503]) },
    { fault: "readerOutage", reader: reader.name, forMs, status: 503 },
    { fault: "readerOutage", reader: reader.name, forMs: 30 * MINUTE, status: random.pick([400, 500]) },
    { fault: "kill", during: random.pick(["send", "send", "read", "rest"]), downMs, meanwhile },
    { fault: "kill", during: "send", downMs, meanwhile },
    { fault: "stop", downMs: random.pick([downMs, 9 * DAY, 16 * DAY, 35 * DAY]), meanwhile },
    { fault: "reload", reader: { ...reader, terms: drawTerms(random, reader.type) } },
    { fault: "reload", reader: random.chance(0.5) ? reader : drawReader(random, `newcomer${random.below(1e6)}`) },
    { fault: "takeOffSheet", name: reader.name, meanwhile, downMs: random.pick([0, 0, downMs]) },
    { fault: "backup" },
    { fault: "restore", downMs, meanwhile },
    { fault: "salvage", table: random.pick(DAMAGEABLE), page: random.next(), downMs, meanwhile },
    { fault: "clockStep", offMs: random.pick([0, 90 * SECOND, -20 * MINUTE, 3 * HOUR, -3 * HOUR]) },
  ]);
}

/** Many steps follow closely on the one before, as that is when a fault catches work half done. */
function drawSteps(random, readers) {
  const steps = [{ afterMs: random.pick([SECOND, HOUR, HOUR]), fault: "backup" }];
  for (let spentMs = 0; spentMs < BUSY_MS; spentMs += steps.at(-1).afterMs) {
    const afterMs = 1 + random.below(random.pick([2 * SECOND, MINUTE, 20 * MINUTE, HOUR, 3 * HOUR]));
    steps.push({
      afterMs,
      ...(random.chance(0.25) ? drawFault(random, readers) : { happening: drawHappening(random) }),
    });
  }
  // While shops cannot be read, a new shop's first review is sure to be seen before the shop is.
  const blind = { fault: "providerOutage", only: "/locations", forMs: 2 * MINUTE, status: 500 };
  return steps.flatMap((step) =>
    step.happening === "openShop" && random.chance(0.6)
      ? [
          { ...blind, afterMs: step.afterMs },
          { ...step, afterMs: 1 },
        ]
      : step,
  );
}

/** It outlasts every delivery. */
function withLongOutage(random, steps, readers) {
  const of = random.pick(["provider", ...readers.map(({ name }) => name)]);
  const meanwhile = Array.from({ length: 8 }, () => drawHappening(random));
  const outage = { afterMs: HOUR, fault: "longOutage", of, forMs: 7 * DAY, status: 503, meanwhile };
  return steps.toSpliced(1 + random.below(steps.length / 3), 0, outage);
}

/** No server is known to use these words, so the service cannot have learnt them. */
function drawRefusal(random, commands) {
  const words = Array.from({ length: 4 }, () => random.pick(REFUSAL_WORDS)).join(" ");
  const code = random.pick(["421", "450 4.7.1", "451", "452 4.5.3", "550", "550 5.7.1", "552", "554 5.6.0", "571"]);
  return { command: random.pick(commands), response: `${code} ${words}` };
}

/** Adds a refused key and a mail server that refuses everyone, and says how the server refuses one reader. */
function withRefusals(random, steps) {
  const added = [
    { fault: "providerOutage", status: 401, forMs: random.pick([30 * MINUTE, 3 * HOUR, 9 * HOUR, 16 * HOUR]) },
    { fault: "mailOutage", forMs: random.pick([2 * MINUTE, HOUR, 4 * HOUR, 4 * HOUR]) },
  ];
  const all = [...steps];
  for (const step of added.filter(() => random.chance(0.7))) {
    // Each begins with a bad review, so that there is something to refuse, or to be reminded of.
    const review = random.pick(all.filter(({ happening }) => happening === "badReview").slice(0, 4));
    if (review) all.splice(all.indexOf(review) + 1, 0, { afterMs: 0, ...step });
  }
  return all.map((step) => {
    if (step.fault === "mailOutage") return { ...step, refusal: drawRefusal(random, SMTP_COMMANDS) };
    if (step.fault !== "readerOutage" && step.fault !== "longOutage") return step;
    return { ...step, refusal: drawRefusal(random, ["RCPT TO", "DATA"]), isOfOneAddress: random.chance(0.5) };
  });
}

/** With every reader changed so, the bad reviews of some shops are likely to be nobody's. */
function withUntakenReviews(reader) {
  const narrowed = (row) => (row.locations ? row : { ...row, alerts: KINDS.filter((kind) => kind !== "bad_reviews") });
  return { ...reader, terms: { ...reader.terms, rows: reader.terms.rows.map(narrowed) } };
}

/** Puts each new step somewhere in the wait before an old one, so that the story gets no longer. */
function withSteps(random, steps, added) {
  const all = [...steps];
  for (const step of added) {
    const index = 1 + random.below(all.length - 1);
    const afterMs = Math.floor(all[index].afterMs * random.next());
    all.splice(index, 1, { ...step, afterMs }, { ...all[index], afterMs: all[index].afterMs - afterMs });
  }
  return all;
}

const drawRules = (random) => ({ stars: random.pick([1, 2, 3, 3, 4]), words: some(random, Object.keys(SPELLINGS)) });

/** Sets `stars` and `words`, may change them, and adds reviews that they decide and readers of what is flagged. */
function withRules(random, plan) {
  const flagging = (row) =>
    row.alerts && random.chance(0.7) ? { ...row, alerts: [...row.alerts, "flagged_reviews"] } : row;
  const reading = (reader) => ({ ...reader, terms: { ...reader.terms, rows: reader.terms.rows.map(flagging) } });
  const added = [
    ...Array.from({ length: 12 }, () => ({ happening: drawHappening(random, UNDER_RULES) })),
    ...Array.from({ length: random.below(3) }, () => ({ fault: "changeRules", rules: drawRules(random) })),
  ];
  const steps = plan.steps.map((step) => (step.fault === "reload" ? { ...step, reader: reading(step.reader) } : step));
  return {
    ...plan,
    rules: drawRules(random),
    past: [...plan.past, drawHappening(random, UNDER_RULES)],
    readers: plan.readers.map(reading),
    steps: withSteps(random, steps, added),
  };
}

function withDismissals(random, plan) {
  const drawOne = () => ({ fault: random.pick(["dismiss", "dismiss", "reopen"]), which: random.next() });
  return { ...plan, steps: withSteps(random, plan.steps, Array.from({ length: random.pick([0, 6, 12]) }, drawOne)) };
}

export function draw(seed) {
  const random = new Random(`plan ${seed}`);
  const readers = ["ann", "bob", "cat", "dan", "eve"]
    .slice(0, 3 + random.below(3))
    .map((name) => drawReader(random, name));
  const lagMs = random.pick([0, 45 * SECOND, 45 * SECOND]);
  const hasLongOutage = random.chance(0.25);
  const steps = drawSteps(random, readers);
  const plan = {
    seed,
    startsAt: Date.parse(random.pick(STARTS)),
    account: { shops: 2 + random.below(3), namesakes: random.pick([0, 2]), reviews: 6 + random.below(14) },
    past: Array.from({ length: random.below(6) }, () => random.pick(PAST)),
    quirks: {
      listLagMs: lagMs,
      editLagMs: lagMs,
      postLagMs: random.pick([0, 30 * SECOND]),
      maxPageSize: random.pick([20, 100, 100]),
      listsArchived: random.chance(0.5),
      missingId: random.pick(["omitted", "omitted", "null", "error"]),
    },
    answerMs: random.pick([0, 0, 400]),
    mischief: {
      drop: random.pick([0, 0.2, 0.6]),
      repeat: random.pick([0, 0.3]),
      maxDelayMs: random.pick([SECOND, 10 * SECOND, 20 * MINUTE]),
    },
    sweeps: drawSweeps(!hasLongOutage && random.chance(0.03), random),
    readers,
    sheet: { separator: random.pick([",", ";", "\t"]), hasRowPerShop: random.chance(0.5) },
    reports: hasLongOutage ? [] : drawReport(random, readers),
    // The service compiles each report once a minute, and this one's query is long.
    hasOpenReport: !hasLongOutage && random.chance(0.1),
    steps: hasLongOutage ? withLongOutage(random, steps, readers) : steps,
  };
  const refusing = { ...plan, steps: withRefusals(random, plan.steps) };
  const narrowed = random.chance(0.2) ? { ...refusing, readers: readers.map(withUntakenReviews) } : refusing;
  return withDismissals(random, random.chance(0.7) ? withRules(random, narrowed) : narrowed);
}
