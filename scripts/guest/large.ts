// The step in which the operator runs the heaviest commands on a large database, beside the receiver.

import assert from "node:assert/strict";
import { seconds } from "../../src/lib/clock.ts";
import { numeral } from "../../src/lib/text.ts";
import type { Step } from "./site.ts";

const DATABASE = "/var/lib/listingsd/large.db";
const REVIEWS = 200_000;
/** The name in the manual's example. */
const AUTHOR = "Early Riser";

/** An emulated backfill of this many would take hours. */
const FILL = `
  WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${REVIEWS}),
  made AS (
    SELECT printf('review-%06d', n) AS id, iif(n = 1, '${AUTHOR}', 'Reviewer ' || n) AS author, 1 + n % 5 AS rating,
      printf('%.300c', 'x') AS content, strftime('%Y-%m-%dT%H:%M:%fZ', 1600000000 + 600 * n, 'unixepoch') AS at
    FROM numbers
  )
  INSERT INTO reviews (id, location_id, site, author_name, rating, content, posted_at, responded, url, record,
    synced_at, seen_ms)
  SELECT id, '7001', 'maps.google.com', author, rating, content, at, 1, 'https://reviews.example/' || id,
    json_object('id', id, 'authorName', author, 'content', content, 'rating', rating), at, 0
  FROM made`;

export const large: Step = async (site, machine) => {
  // With no API key, no sweep takes these reviews for deleted.
  await site.configure({ database: DATABASE, provider: {} });
  await machine.run("systemctl restart listingsd");
  await site.untilStored([await site.send()], DATABASE);
  await machine.run("systemctl stop listingsd.socket listingsd");
  await machine.run(`runuser -u listingsd -- sqlite3 -bail ${DATABASE}`, FILL);
  await machine.run("systemctl start listingsd.socket listingsd");
  const findName = `grep --files-with-matches '${AUTHOR}' ${DATABASE}*`;
  await machine.run(findName);

  const pid = await site.property("MainPID");
  const took: number[] = [];
  async function timed(page: string, heading: string): Promise<string> {
    const startedAt = performance.now();
    return site.follow(page, heading).finally(() => took.push(seconds(performance.now() - startedAt)));
  }
  const sent = await site.losingNothing(async () => {
    await timed("recipes", "Every review in a spreadsheet");
    assert.match(await timed("backup", "Someone asked to be erased"), /Erased .* of 1 review\./);
  }, DATABASE);
  assert.equal(await site.property("MainPID"), pid);
  assert.equal(Number(await machine.run("wc --lines < reviews.csv")), 1 + REVIEWS);
  assert.deepEqual(await machine.attempt(findName), { code: 1, output: "" });
  await machine.refuses("journalctl --boot --dmesg --grep 'out of memory'");

  await site.configure();
  await machine.run(`systemctl restart listingsd; rm ${DATABASE}* reviews.csv /var/backups/listingsd.db`);
  return (
    `${numeral(REVIEWS)} reviews were exported in ${took[0]} s, one was forgotten and a backup made in ${took[1]} s, ` +
    `and all ${sent} webhooks meanwhile got 200 and were stored`
  );
};
