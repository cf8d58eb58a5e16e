import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { forgetWhileStopped } from "../../src/maintenance/erasure/eraser.ts";
import { backfilled, temporaryFolder } from "../support/harness.ts";

it.each([false, true])(
  "has forget leave an older file as it is, and say to start the service (erase: %s)",
  async (erase) => {
    const folder = temporaryFolder();
    const database = join(folder, "listingsd.db");
    new Sqlite(database).exec(readFileSync("test/fixtures/format-2.sql", "utf8")).close();
    const before = readFileSync(database);
    await expect(forgetWhileStopped(database, { author: "Early Riser", erase })).rejects.toThrow(
      "start the service once",
    );
    expect([readdirSync(folder), readFileSync(database).equals(before)]).toEqual([["listingsd.db"], true]);
  },
);

it("changes neither file when forget only lists", async () => {
  const h = await backfilled();
  await h.stop();
  const contents = () => Buffer.concat([readFileSync(h.database), readFileSync(`${h.database}.inbox`)]);
  const before = contents();
  const [review] = h.account.reviews.byId.keys();
  expect(await forgetWhileStopped(h.database, { review })).toMatchObject({ erased: false, reviews: [{ id: review }] });
  expect(contents().equals(before)).toBe(true);
});
