// The real two threads, with the main thread's clock in the test's hands.

import { once } from "node:events";
import { resolve } from "node:path";
import { BroadcastChannel } from "node:worker_threads";
import { build } from "esbuild";
import { expect, it, onTestFinished, vi } from "vitest";
import { statusSchema } from "../../src/admin/status/schema.ts";
import { launchThread } from "../../src/service/supervisor.ts";
import { reviewEvent, STORED_IDS } from "../support/events.ts";
import { sameThread } from "../support/fake-world.ts";
import { MINUTE, prepared, SECOND } from "../support/harness.ts";
import { eventually } from "../support/process.ts";

async function onTwoThreads() {
  // The workers run on real time, so retention would take events that are stamped months ago.
  const h = await prepared({ at: new Date().toISOString(), settings: { name: "north", provider: { key: "" } } });
  const launch = launchThread(h.world.clock, resolve("test/support/faulty-thread.js"));
  h.launches = [];
  h.launch = (...args) => {
    h.launches.push(h.world.clock.monotonic());
    return launch(...args);
  };
  await h.start();
  return h;
}

it.each([
  ["crash", "it crashed: a bug"],
  ["leak", "it ran out of memory"],
  ["loop", "it did nothing else for 30 seconds"],
])("keeps every webhook through a %s of the workers, says why they are down, and replaces them", async (fault, why) => {
  const h = await onTwoThreads();
  await h.send(reviewEvent({ id: "before" }));
  await h.status();
  const channel = new BroadcastChannel("faults");
  onTestFinished(() => channel.close());
  channel.postMessage(fault);
  await once(channel, "message");
  expect((await h.send(reviewEvent({ id: "failing" }))).status).toBe(200);

  const isReported = () => h.logs.some(({ msg }) => msg.includes(why));
  if (fault === "loop") await h.run(MINUTE, isReported);
  await eventually(isReported).toBe(true);
  expect((await h.send(reviewEvent({ id: "down" }))).status).toBe(200);
  const status = await h.status();
  expect(statusSchema.parse(status)).toMatchObject({
    ok: false,
    name: "north",
    problems: [{ code: "workers_down", problem: expect.stringContaining(why) }],
    receiver: { acknowledged: 3, last_event_at: expect.any(String) },
    queues: { spill: { size: 2 } },
  });
  expect((await h.fetchAdmin("/v1/events")).status).toBe(503);
  expect((await fetch(new URL("/healthz", h.url))).status).toBe(200);

  await eventually(() => h.run(100).then(() => h.launches.length)).toBe(2);
  await eventually(() => h.column(STORED_IDS)).toEqual(["before", "failing", "down"]);
  expect([await h.problems(), await h.warnings()]).toEqual([[], ["workers_replaced"]]);
});

it("tries a thread that cannot start less and less often", async () => {
  vi.stubEnv("LISTINGSD_TEST_FAULT", "crash");
  onTestFinished(() => vi.unstubAllEnvs());
  const h = await onTwoThreads();
  expect((await h.send(reviewEvent({ id: "kept" }))).status).toBe(200);
  expect(statusSchema.parse(await h.status())).toMatchObject({ ok: false, problems: [{ code: "workers_down" }] });

  for (const [index, waitMs] of [SECOND, 2 * SECOND, 4 * SECOND].entries()) {
    if (index === 2) vi.unstubAllEnvs();
    await eventually(() => h.service.supervisor.hasEnded).toBe(true);
    await h.run(waitMs - 1);
    expect(h.launches).toHaveLength(index + 1);
    await h.run(1);
    expect(h.launches).toHaveLength(index + 2);
    await h.status();
  }
  h.reopen();
  await eventually(() => h.column(STORED_IDS)).toEqual(["kept"]);
});

it("gives a thread five minutes to load, as a busy machine may need them", async () => {
  const h = await prepared();
  const onLost = vi.fn();
  const neverLoads = new URL("data:text/javascript,setInterval(() => {}, 1000)");
  const thread = launchThread(h.world.clock, neverLoads)({}, onLost);
  onTestFinished(() => thread.end());
  await h.run(4 * MINUTE);
  expect(onLost).not.toHaveBeenCalled();
  await h.run(2 * MINUTE);
  expect(onLost).toHaveBeenCalledOnce();
});

it("takes the settings of a reload even if the old thread is slow to end", async () => {
  const h = await prepared({ settings: { name: "north", provider: { key: "" } } });
  const launch = sameThread({ world: h.world });
  let letEnd = () => {};
  const mayEnd = new Promise((resolve) => (letEnd = resolve));
  h.launch = (...args) => {
    const thread = launch(...args);
    return { ...thread, end: () => mayEnd.then(() => thread.end()) };
  };
  await h.start();
  h.settings.name = "south";
  let refusal = "";
  h.service.reload().catch(({ message }) => (refusal = message));
  await eventually(() => h.run(SECOND).then(() => refusal)).toContain("the settings were taken");
  letEnd();
  await eventually(() => h.run(SECOND).then(() => h.service.supervisor.isUp)).toBe(true);
  expect(await h.status()).toMatchObject({ name: "south" });
});

it("lets none of the workers' code be reached from the receiver's imports", async () => {
  const { metafile } = await build({
    entryPoints: ["src/cli/serve.ts"],
    bundle: true,
    write: false,
    metafile: true,
    packages: "external",
    platform: "node",
    format: "esm",
  });
  // What both threads share. None of it opens the database.
  const shared = [
    /^src\/(lib|problems|inbox)\//,
    /^src\/service\/(receiver|supervisor|systemd)\.ts$/,
    /^src\/cli\/(serve|command|small-memory|install\/layout)\.ts$/,
    /^src\/config\/(settings-file|secrets|main-thread|running-settings)\.ts$/,
    /^src\/provider\/(signature|events|ids|scrub)\.ts$/,
    /^src\/db\/(files|damage-note)\.ts$/,
    /^src\/admin\/(port|status\/stand-in|page\/(frame|style))\.ts$/,
    /^package\.json$/,
  ];
  const reached = Object.keys(metafile.inputs);
  expect(reached).toContain("src/service/receiver.ts");
  expect(reached).not.toContain("src/lib/network.ts");
  expect(reached.filter((path) => !shared.some((pattern) => pattern.test(path)))).toEqual([]);
  const packages = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(packages.filter((name) => name.startsWith("drizzle-orm"))).toEqual([]);
});
