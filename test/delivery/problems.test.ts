import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { HOUR, inboxOnly, MINUTE, SECOND } from "../support/harness.ts";

const EVENT = { event: "campaign.sent" };

async function watched(...others) {
  const h = await inboxOnly();
  const [ops, app] = [await recorder(h.world.clock), await recorder(h.world.clock)];
  const destination = [
    { name: "ops", url: ops.url, stream: "problems" },
    ...others.map((other) => ({ url: `${app.url}/${other.name}`, stream: "events", ...other })),
  ];
  await h.reload({ destination });
  const heard = () => ops.accepted.map(({ body }) => `${body.type} ${body.data.code}`);
  return { h, ops, app, heard };
}

it("tells of a problem once when it is raised and once when it clears, across a restart", async () => {
  const { h, ops, app, heard } = await watched({ name: "app" });
  app.respond = () => 503;
  await h.send(EVENT);
  await h.run(10 * MINUTE);
  await h.restart();
  await h.run(5 * MINUTE);
  expect(heard()).toEqual(["problem.raised destination_failing"]);
  expect(ops.accepted[0].body.data).toEqual({
    code: "destination_failing",
    problem: expect.stringContaining('"app" has been failing'),
    remedy: expect.stringContaining("listingsd retry destination app"),
  });

  app.respond = null;
  await h.run(3 * MINUTE);
  expect(heard()).toEqual(["problem.raised destination_failing", "problem.cleared destination_failing"]);
});

it("tells apart two destinations that have the same trouble, and one of them may follow problems too", async () => {
  const { h, ops, app } = await watched({ name: "app" }, { name: "pager", stream: "problems" });
  app.respond = () => 410;
  await h.send(EVENT);
  await h.run(MINUTE);
  expect(ops.accepted.map(({ body }) => body.data.problem.split(" ")[1])).toEqual(['"app"', '"pager"']);
});

it("does not flood its reader with a problem that flaps", async () => {
  const { h, app, heard } = await watched({ name: "app" });
  for (let flap = 0; flap < 20; flap++) {
    app.respond = () => 410;
    await h.send({ ...EVENT, flap });
    await h.run(30 * SECOND);
    app.respond = null;
    await h.admin("/v1/destinations/app/enable", {});
    await h.run(2 * MINUTE);
  }
  await h.run(HOUR / 3);
  expect(heard().map((line) => line.split(" ")[0])).toEqual(
    Array(2).fill(["problem.raised", "problem.cleared"]).flat(),
  );
});

it("tells afterwards of a locked database, which could queue nothing at the time", async () => {
  const { h, heard } = await watched();
  await h.run(SECOND);
  const browser = new Sqlite(h.database);
  browser.exec("BEGIN IMMEDIATE");
  await h.send(EVENT);
  await h.run(20 * SECOND);
  expect(heard()).toEqual([]);
  browser.close();
  await h.run(2 * MINUTE);
  expect(heard()).toEqual(["problem.raised database_locked", "problem.cleared database_locked"]);
});

it("tells afterwards why the workers were down", async () => {
  const { h, ops, heard } = await watched();
  await h.run(SECOND);
  await h.restart({ provider: { key: "", plann: "growth" } });
  await h.run(MINUTE);
  await h.reload({ provider: { key: "" } });
  await h.run(2 * MINUTE);
  expect(heard()).toEqual(["problem.raised workers_down", "problem.cleared workers_down"]);
  expect(ops.accepted[0].body.data.problem).toContain("provider.plann");
});

it("sends a destination with no stream nothing, and refuses a filter on it", async () => {
  const { h, app } = await watched({ name: "owner", stream: "none" });
  await h.send(EVENT);
  await h.run(MINUTE);
  expect([app.attempts, await h.problems()]).toEqual([[], []]);
  const refusal = await h.reload({ destination: [{ name: "owner", url: app.url, stream: "none", where: "1" }] });
  expect(refusal.detail).toContain('where has nothing to filter while stream is "none"');
});
