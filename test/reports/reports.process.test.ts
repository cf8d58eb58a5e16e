import { chownSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { runInChild } from "../../src/lib/child-process.ts";
import { REPORT_LIMIT, runQuery } from "../../src/reports/query.ts";
import { recorder } from "../support/destination.ts";
import { eventually, finished, LISTINGSD, site } from "../support/process.ts";

const ENDLESS = "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up) SELECT count(*) FROM up";

/** The ids of the processes that are running a query for this service. */
function queriesOf({ pid }) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return children.filter((child) => readFileSync(`/proc/${child}/cmdline`, "utf8").includes("runQuery")).map(Number);
}

it("stops a query at the limits of time and memory", async () => {
  const ask = (sql, limits) => runInChild(runQuery, [{ database: null, sql, limit: REPORT_LIMIT }], limits);
  await expect(ask(ENDLESS, { limitMs: 2000 })).rejects.toThrow("stopped at the limit of 2 seconds");
  await expect(ask("SELECT randomblob(2e8)", { limitMs: 60_000, memoryBytes: 50e6 })).rejects.toThrow(
    "50 MB of memory",
  );
});

it("names a report that never ends, and reports and queries beside it and while stopped", async () => {
  const app = await recorder();
  const notes = { name: "my notes", schedule: "off", query: "SELECT * FROM notes", once_per: "note", to: "app" };
  const s = await site({ destination: [{ name: "app", url: app.url, stream: "none" }] });
  const service = await s.serve();
  const sqlite = new Sqlite(s.database);
  sqlite.exec("CREATE TABLE notes (note, n); INSERT INTO notes VALUES ('=1+1', -2), ('Zoë' || char(27) || '[2J', 3)");
  sqlite.close();
  s.configure({ report: [{ name: "endless", schedule: "* * * * * *", query: ENDLESS, to: "app" }, notes] });
  await s.run("reload");

  expect((await s.run("report", "my notes")).stdout).toMatch(/NOTE +N\n=1\+1 +-2\nZoë \[2J +3\n/);
  expect((await s.run("report", "my notes", "--send")).stdout).toBe("Queued 2 rows for app.\n");
  await eventually(() => app.accepted.length).toBe(1);
  expect((await s.send({ event: "profile.updated", location_id: "7001" })).status).toBe(200);
  // Frozen, it meets the same limit without taking a processor from the other tests for half a minute.
  await eventually(() => queriesOf(service.child)).toHaveLength(1);
  process.kill(queriesOf(service.child)[0], "SIGSTOP");
  await eventually(() => service.stdout + service.stderr).toContain("stopped at the limit of 30 seconds");
  const naming = expect.stringMatching(/report "endless": .* stopped at the limit of 30 seconds/);
  const { problems } = JSON.parse((await s.run("status", "--json")).stdout);
  expect(problems).toContainEqual(expect.objectContaining({ code: "report_failing", problem: naming }));

  // A reload runs it again, so the stop has a query to end.
  await s.run("reload");
  service.child.kill("SIGTERM");
  expect(await service.exit).toBe(0);

  const owner = process.getuid() === 0 ? 4242 : process.getuid();
  const files = () => readdirSync(s.folder).map((file) => join(s.folder, file));
  for (const file of files()) chownSync(file, owner, statSync(file).gid);
  expect((await s.run("query", "SELECT * FROM notes", "--csv")).stdout).toBe(
    "\ufeffnote,n\n'=1+1,-2\nZoë\ufffd[2J,3\n",
  );
  s.configure({ report: [notes, { ...notes, name: "wrong", once_per: "id", schedule: "0 8 1-7 * 1" }] });
  const { code, stdout } = await s.run("check");
  expect(stdout).toContain('✓ report "my notes" would send 0 rows now');
  expect(stdout).toContain('✗ report "wrong": the query failed: once_per must be one of its columns: note, n');
  expect(stdout).toMatch(/! report "wrong": .*MON#1.*✓ report "wrong" runs next on .*08:00 \(UTC\)/s);
  expect([code, files().filter((file) => statSync(file).uid !== owner)]).toEqual([1, []]);
});

describe("an export", () => {
  const numbers = (count, value = "n") =>
    `WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ${count}) SELECT ${value} AS n FROM up`;

  async function stopped() {
    const s = await site();
    const service = await s.serve();
    await eventually(async () => (await s.run("query", "SELECT 1")).code).toBe(0);
    service.child.kill();
    await service.exit;
    return s;
  }

  it("has no limit on rows, ends quietly at a closed pipe, and says when it is incomplete", async () => {
    const s = await stopped();
    const { columns, rows } = await s.json("query", `${numbers(300_000)} ORDER BY n DESC`);
    expect([columns, rows.length, rows[0]]).toEqual([["n"], 300_000, { n: 300_000 }]);
    expect(await s.json("query", "SELECT 1 AS n WHERE 0")).toEqual({ columns: ["n"], rows: [] });
    expect((await s.run("query", numbers(1200))).stdout).toContain("… and 200 more rows");

    const piped = [
      "bash",
      "-c",
      'set -o pipefail; "$@" | head -n 2',
      "-",
      ...LISTINGSD,
      "query",
      numbers(1e15),
      "--csv",
    ];
    expect(await finished(piped, s)).toEqual({ code: 0, stdout: "\ufeffn\n1\n", stderr: "" });

    // The pipe is full long before its reader takes a second byte.
    const slowReader = 'set -o pipefail; "$@" | { read -rn 1; sleep 1; tail -n 1; }';
    const slow = await finished(["bash", "-c", slowReader, "-", ...LISTINGSD, "query", numbers(50_000), "--csv"], s);
    expect(slow).toEqual({ code: 0, stdout: "50000\n", stderr: "" });

    const failing = await s.run("query", numbers(50_000, "iif(n < 40000, n, json('{'))"), "--csv");
    expect(failing).toMatchObject({ code: 1, stdout: expect.stringContaining("\n20000\n") });
    expect(failing.stderr).toBe("listingsd: the query failed, and its output is incomplete: malformed JSON\n");
  });
});
