import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { eventually, finished, LISTINGSD, launch, site } from "../support/process.ts";

/** Runs `serve` with systemd's variables, its output taken for the journal, and a systemd-notify that keeps a record. */
function asUnit(here) {
  const record = join(here.folder, "notified");
  writeFileSync(record, "");
  writeFileSync(join(here.folder, "systemd-notify"), `#!/bin/sh\necho "$*" >> ${record}\n`, { mode: 0o755 });
  const script = 'exec 2>&1; JOURNAL_STREAM=$(stat -L -c %d:%i /proc/$$/fd/1) exec "$@"';
  const env = {
    ...here.env,
    PATH: `${here.folder}:${process.env.PATH}`,
    NOTIFY_SOCKET: join(here.folder, "notify"),
    WATCHDOG_USEC: "600000",
  };
  return {
    service: launch(["sh", "-c", script, "sh", ...LISTINGSD, "serve"], { env }),
    told: () => readFileSync(record, "utf8"),
  };
}

it("is ready, feeds the watchdog and names the problem while the workers are down, and outlives an early SIGHUP", async () => {
  const here = await site({ retention: { events: "soon" } });
  const { service, told } = asUnit(here);
  const caughtSignals = () => /SigCgt:\s*(\w+)/.exec(readFileSync(`/proc/${service.child.pid}/status`, "utf8"))[1];
  await expect.poll(() => BigInt(`0x${caughtSignals()}`) & 1n, { interval: 5, timeout: 40_000 }).toBe(1n);
  expect(told()).toBe("");
  service.child.kill("SIGHUP");

  await eventually(told).toMatch(/^READY=1\n(WATCHDOG=1\n)*STATUS=Nothing is being read or sent.*retention\.events/);
  expect((await here.send('{"event":"test.ping"}')).status).toBe(200);
  await eventually(told).toMatch(/(WATCHDOG=1\n){3}/);
  expect(service.stdout).toMatch(/^<3>\{"level":"error".*retention\.events/m);
  expect(service.stdout).toMatch(/^\{"level":"info".*"listening"/m);

  here.configure({ retention: {} });
  expect(await here.run("reload")).toMatchObject({ code: 0 });
  await eventually(told).toContain("STATUS=No problems.\n");
});

it("tells systemd and the journal why it cannot start, and marks no line that goes elsewhere", async () => {
  const here = await site({ receiver: { path: "webhooks" } });
  const { service, told } = asUnit(here);
  expect(await service.exit).toBe(1);
  expect(told()).toMatch(/^STATUS=Cannot start: receiver\.path must be[^\n]*\n$/);
  expect(service.stdout).toMatch(/^<3>listingsd: receiver\.path must be/);

  const piped = await finished([...LISTINGSD, "serve"], { env: { ...here.env, JOURNAL_STREAM: "8:1" } });
  expect(piped.stderr).toMatch(/^listingsd: receiver\.path must be/);
});

it("advises a restart, since a start would do nothing, when the service is frozen", async () => {
  const here = await site();
  (await here.serve()).child.kill("SIGSTOP");
  const { code, stdout, stderr } = await here.run("status");
  expect(code).toBe(1);
  expect(stdout + stderr).toMatch(/is not answering.*`systemctl restart listingsd`/);
});
