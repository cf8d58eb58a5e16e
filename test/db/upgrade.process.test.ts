import { readdirSync, readFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { site } from "../support/process.ts";

const FIXTURES = readdirSync("test/fixtures").filter((file) => file.startsWith("format-"));

function write(path, fixture, sql = "") {
  new Sqlite(path).exec(`${readFileSync(`test/fixtures/${fixture}`, "utf8")}; ${sql}`).close();
}

it.each(FIXTURES)("check judges the budget by what %s holds, and leaves it alone", async (fixture) => {
  const destination = [{ name: "app", url: "http://127.0.0.1:9", where: "id IN (SELECT change_id FROM starred)" }];
  const s = await site({ destination }, { locations: 1 });
  write(s.database, fixture, "CREATE TABLE starred AS SELECT max(id) AS change_id FROM changes");
  const [reviews] = s.column("SELECT count(*) FROM reviews");
  const before = readFileSync(s.database);

  const { code, stdout } = await s.run("check");
  expect(stdout).toContain(`and ${reviews} reviews`);
  expect(stdout.includes("Filters and queries can be tried only then")).toBe(fixture !== FIXTURES.at(-1));
  expect([code, readFileSync(s.database).equals(before)]).toEqual([0, true]);
});

it("going back from a newer version gives out none of its ids again", async () => {
  const s = await site();
  const [backup, highest] = [`${s.folder}/backup.db`, 9e12];
  write(backup, FIXTURES[0]);
  write(
    s.database,
    FIXTURES.at(-1),
    `INSERT INTO __drizzle_migrations VALUES (NULL, 'newer', 9e12); UPDATE sqlite_sequence SET seq = ${highest}`,
  );
  expect((await s.run("restore", backup)).code).toBe(0);
  expect(s.column("SELECT min(seq) FROM sqlite_sequence")[0]).toBeGreaterThan(highest);
});
