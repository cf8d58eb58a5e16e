// A simulated business with a long past, and a database that mirrors it. The database is kept between runs.

import { hash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { MIGRATIONS } from "../../src/db/migrations.ts";
import { markAsOurs } from "../../src/db/open.ts";
import { DAY, HOUR, iso, MINUTE } from "../../src/lib/clock.ts";
import { WORLD } from "../../src/lib/http-client.ts";
import { replaceFile } from "../../src/lib/replace-file.ts";
import { differences, mirrored } from "../../src/sandbox/audit.ts";
import { Account } from "../../src/sandbox/provider/account.ts";
import { OPINIONS, SITES } from "../../src/sandbox/provider/bakery.ts";
import { Random } from "../../src/sandbox/provider/random.ts";
import { createReads } from "../../src/sandbox/provider/rest.ts";
import { Simulator } from "../../src/sandbox/provider/simulator.ts";
import { fakeWorld, scratchFolder, startService } from "../support.ts";

export interface Size {
  locations: number;
  reviews: number;
}

export const LARGE: Size = { locations: 250, reviews: 200_000 };

const FORMAT = 3;
const PAST_MS = 5 * 365 * DAY;
const RATINGS = [1, 1, 2, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5];
const LONGEST_TEXT = 2000;
const LONGEST_WAIT_FOR_A_REPLY_MS = 14 * DAY;
/** What a backfill leaves behind, but for the reviews. */
const SMALL_TABLES =
  "locations listings posts post_locations connected_accounts review_stats changes baselines sweeps".split(" ");

/** The catch-up after a start makes several requests for each shop, which a real plan would spread over minutes. */
const ROOMY = { minute: 6000, hour: 360_000, day: 8_000_000 };
export const ROOMY_PLAN = { per_minute: ROOMY.minute, per_hour: ROOMY.hour, per_day: ROOMY.day };

/** A provider whose account is the same all day. */
export function largeProvider(size: Size): Simulator {
  const simulator = new Simulator(WORLD, { seed: 1, limits: ROOMY });
  simulator.account.quietly(() => addPast(simulator.account, size));
  return simulator;
}

/** Such a provider, and a copy at `path` of a format-3 database that agrees with it. */
export async function largeAccount(size: Size, path: string): Promise<Simulator> {
  const simulator = largeProvider(size);
  const digest = hash("sha256", JSON.stringify([...simulator.account.reviews.byId.values()])).slice(0, 16);
  const cached = join(tmpdir(), `listingsd-bench-${size.locations}-${size.reviews}`, `${digest}.db`);
  if (!existsSync(cached)) {
    rmSync(dirname(cached), { recursive: true, force: true });
    mkdirSync(dirname(cached));
    const withoutReviews = await backfillAllButReviews(simulator);
    replaceFile(cached, (staged) => build(staged, simulator.account, withoutReviews));
  }

  copyFileSync(cached, path);
  const sqlite = new Sqlite(path);
  sqlite.pragma("journal_mode = WAL");
  // Otherwise the daily sweeps would be due, and would read the whole account again.
  const now = Date.now();
  sqlite.prepare("UPDATE sweeps SET started_ms = ?, covered_ms = ?, succeeded_at = ?").run(now, now, iso(now));
  sqlite.close();
  return simulator;
}

/** The reviews end at the last midnight, so that the account is the same for every run of one day. */
function addPast(account: Account, size: Size): void {
  const { random } = account;
  const midnight = Math.floor(Date.now() / DAY) * DAY;
  /** Below `limit`, and the higher the power, the more often near zero. */
  const skewed = (limit: number, power: number): number => Math.floor(limit * random.next() ** power);

  const locations = account.populate({ locations: size.locations, reviews: 0 });
  for (const location of locations)
    for (const site of SITES) account.submit(location, site, random.chance(0.03) ? "The address was refused." : null);

  for (let left = size.reviews; left > 0; left--) {
    const location = locations[skewed(locations.length, 1.5)] as (typeof locations)[number];
    const postedAt = midnight - skewed(PAST_MS, 1.5);
    const rating = random.pick(RATINGS);
    const length = random.chance(0.25) ? 0 : 20 + skewed(300, 2) + skewed(LONGEST_TEXT - 320, 20);
    const content = "".padEnd(length, `${OPINIONS[rating - 1]} `).trim();
    const authorName = `Reviewer ${random.below(size.reviews)}`;
    const review = account.addReview(location, { postedAt, rating, content, authorName });

    const repliedAt = postedAt + 10 * MINUTE + skewed(LONGEST_WAIT_FOR_A_REPLY_MS, 4);
    if (random.chance(rating <= 2 ? 0.7 : 0.4) && repliedAt < midnight)
      account.reply(review, "".padEnd(25 + skewed(400, 2), "Thank you for telling us. ").trim(), repliedAt);
  }
}

/** Has the real service mirror the account, on fake time and with its reviews hidden. Returns the database's path. */
async function backfillAllButReviews({ account, key, secret }: Simulator): Promise<string> {
  const whole = createReads(account);
  const empty = createReads(new Account(WORLD.clock, new Random(1), () => {}));
  const world = fakeWorld(iso(Date.now() - HOUR), (request) =>
    (request.url.includes("/rollup_interactions") ? empty : whole).fetch(request),
  );
  const { service, sqlite } = await startService(world, secret, { provider: { key, ...ROOMY_PLAN } });
  const isDone = sqlite.prepare("SELECT min(backfilled) AND min(phase = 'idle') FROM sweeps").pluck();
  await world.run(HOUR, () => isDone.get() === 1);
  if (isDone.get() !== 1) throw new Error("the backfill did not end within an hour of fake time");
  const copy = join(scratchFolder(), "backfilled.db");
  sqlite.prepare("VACUUM INTO ?").run(copy);
  sqlite.close();
  await service.stop();
  return copy;
}

function build(path: string, account: Account, withoutReviews: string): void {
  const sqlite = new Sqlite(path);
  markAsOurs(sqlite);
  sqlite.pragma("cache_size = -200000");
  sqlite.prepare("ATTACH ? AS backfilled").run(withoutReviews);
  sqlite.transaction(() => {
    createTables(sqlite);
    for (const table of SMALL_TABLES) {
      const columns = sqlite.prepare("SELECT group_concat(name) FROM pragma_table_info(?, 'main')").pluck().get(table);
      sqlite.exec(`INSERT INTO main.${table} SELECT ${columns} FROM backfilled.${table}`);
    }
    sqlite.exec("INSERT INTO main.state SELECT key, value FROM backfilled.state WHERE key = 'trusted_key'");
    insertReviews(sqlite, account);
  })();
  const [difference] = differences(account, mirrored(sqlite));
  sqlite.close();
  if (difference) throw new Error(`the database does not agree with the simulated provider: ${difference}`);
}

function createTables(sqlite: Database): void {
  sqlite.exec("CREATE TABLE __drizzle_migrations (id SERIAL PRIMARY KEY, hash text NOT NULL, created_at numeric)");
  const note = sqlite.prepare("INSERT INTO __drizzle_migrations (hash, created_at) VALUES (?, ?)");
  for (const migration of readMigrationFiles({ migrationsFolder: MIGRATIONS }).slice(0, FORMAT)) {
    sqlite.exec(migration.sql.join("\n"));
    note.run(migration.hash, migration.folderMillis);
  }
}

/** Stores each review and reply as a backfill would, with its change. */
function insertReviews(sqlite: Database, account: Account): void {
  const now = Date.now();
  const insertReview = sqlite.prepare(
    `INSERT INTO reviews (id, location_id, site, author_name, rating, content, posted_at, responded, url, synced_at, seen_ms, record)
    VALUES (@id, @location, @source, @authorName, @rating, @content, @date, @responseCount > 0, @permalink, '${iso(now)}', ${now}, @record)`,
  );
  for (const review of account.reviews.byId.values()) {
    // Only an answered review is read by id, and a list leaves out `responses`.
    const record = JSON.stringify(review.responded ? review : { ...review, responses: undefined });
    insertReview.run({ ...review, location: String(review.locationId), record });
  }
  sqlite.exec(
    `INSERT INTO review_responses (id, review_id, location_id, author_name, content, posted_at, status, synced_at, seen_ms, record)
    SELECT value ->> 'id', r.id, r.location_id, value ->> 'authorName', value ->> 'content', value ->> 'date',
      value ->> 'interactionStatus', r.synced_at, r.seen_ms, value
    FROM reviews r, json_each(r.record, '$.responses') WHERE r.responded;

    INSERT INTO changes (changed_at, type, resource_id, location_id, source, record)
    SELECT synced_at, 'review.created', id, location_id, 'backfill', record FROM reviews
    UNION ALL
    SELECT synced_at, 'review_response.created', id, location_id, 'backfill', record FROM review_responses`,
  );
}
