import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { DAY, HOUR, inboxOnly, MINUTE, SECOND, temporaryFolder } from "../support/harness.ts";

const daily = (fields = {}) => [
  { name: "shops", schedule: "0 11 * * *", query: "SELECT 1 AS n", to: ["app"], ...fields },
];

/** The clock starts on 2 March at 10:01. */
async function reporting() {
  const app = await recorder();
  const h = await inboxOnly({ destination: [{ name: "app", url: app.url, stream: "none" }], report: daily() });
  await h.run(SECOND);
  const sentAt = () => app.accepted.map(({ body }) => body.timestamp.slice(5, 16));
  const runTo = (time) => h.run(Date.parse(`2026-${time}Z`) - h.world.clock.now());
  return { h, sentAt, runTo };
}

describe("a report's tick is served once, at its wall time,", () => {
  it.each([5 * SECOND, 20 * MINUTE, 5 * HOUR])("when the clock then steps back %i ms", async (stepMs) => {
    const { h, sentAt, runTo } = await reporting();
    await runTo("03-02T11:00:02");
    h.world.step(-stepMs);
    await h.restart();
    await runTo("03-03T12:00");
    expect(sentAt()).toEqual(["03-02T11:00", "03-03T11:00"]);
  });

  it.each([
    ["before", "03-02T10:50", 20 * MINUTE],
    ["after", "03-02T11:05", 20 * MINUTE],
    ["after", "03-02T11:05", 14 * DAY + 2 * HOUR],
  ])("when a slow boot %s the tick is then corrected", async (_, stopAt, slowMs) => {
    const { h, sentAt, runTo } = await reporting();
    await runTo(stopAt);
    await h.stop();
    h.world.step(-slowMs);
    await h.start();
    await h.run(2 * MINUTE);
    h.world.step(slowMs);
    await runTo("03-03T12:00");
    expect(sentAt()).toEqual(["03-02T11:00", "03-03T11:00"]);
  });

  it("after a clock that was once years ahead, even if the service is off at the tick", async () => {
    const { h, sentAt, runTo } = await reporting();
    h.world.step(1000 * DAY);
    await h.run(2 * MINUTE);
    h.world.step(-1000 * DAY);
    await runTo("03-03T10:00");
    await h.stop();
    await runTo("03-03T11:30");
    await h.start();
    await runTo("03-04T12:00");
    expect(sentAt().slice(1)).toEqual(["03-02T11:00", "03-03T11:30", "03-04T11:00"]);
  });
});

it.each([
  [{ schedule: "0 12 * * *" }, "03-03T12:00"],
  [{ timezone: "Etc/GMT+2" }, "03-03T13:00"],
])("waits for the first tick after a change to %j", async (change, next) => {
  const { h, sentAt, runTo } = await reporting();
  await runTo("03-02T15:00");
  await h.reload({ report: daily(change) });
  await runTo("03-03T14:00");
  expect(sentAt()).toEqual(["03-02T11:00", next]);
});

it("repeats neither a backup nor the damage check when the clock steps back over their ticks", async () => {
  const folder = temporaryFolder();
  const h = await inboxOnly({ backup: { folder } });
  await h.run(17 * HOUR);
  const checkedAt = async () => (await h.status()).storage.checked_at;
  expect([readdirSync(folder).length, await checkedAt()]).toEqual([2, "2026-03-03T02:10:00.000Z"]);
  h.world.step(-HOUR);
  await h.restart();
  h.world.jobFaults.set("addCopy", new Error("a repeat")).set("lookForDamage", new Error("a repeat"));
  await h.run(3 * HOUR);
  expect(await h.problems()).toEqual([]);
});

it("reports a damage check that passes its limit, and waits for the next tick", async () => {
  const h = await inboxOnly();
  h.world.jobFaults.set("lookForDamage", new Error("it was stopped at the limit of 1 hour"));
  await h.run(2 * HOUR);
  h.world.jobFaults.clear();
  await h.run(10 * HOUR);
  expect(await h.status()).toMatchObject({
    problems: [{ code: "worker_failing", problem: expect.stringMatching(/damage check.*limit of 1 hour/) }],
    storage: { checked_at: null },
  });
  await h.run(5 * HOUR);
  expect(await h.status()).toMatchObject({ problems: [], storage: { checked_at: "2026-03-03T02:10:00.000Z" } });
});
