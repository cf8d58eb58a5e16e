import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { loadConfig } from "../../src/config/config.ts";
import { caddyFrom } from "../support/caddy.ts";
import { post, temporaryFolder } from "../support/harness.ts";
import { eventually, finished, LISTINGSD, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";

function machine() {
  const root = temporaryFolder();
  mkdirSync(`${root}/etc/listingsd`, { recursive: true });
  return {
    root,
    settingsOf: (name) => `${root}/etc/listingsd/listingsd-${name}.toml`,
    install: (...args) => finished([...LISTINGSD, "install", "--root", root, "--binary", "/bin/sh", ...args]),
    // A variable meant for one instance must not be taken for all.
    status: (...args) =>
      finished([...LISTINGSD, "status", "--all", "--root", root, ...args], { env: { LISTINGSD_ADMIN_TOKEN: "x" } }),
  };
}

it("status --all gives each instance a line, whatever is wrong with the others", async () => {
  const { settingsOf, status } = machine();
  expect(await status()).toMatchObject({ code: 1, stderr: expect.stringContaining("no instance is installed") });
  const add = async (name, settings) => {
    const s = await site({ database: `${temporaryFolder()}/listingsd.db`, ...settings });
    symlinkSync(s.env.LISTINGSD_CONFIG, settingsOf(name));
    return s;
  };
  const good = await add("good");
  await good.serve();
  expect(await status()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^✓ listingsd-good .*problems\n$/) });

  await (await add("unset", { receiver: { secret: "" } })).serve();
  await add("stopped");
  const waiting = await add("waiting", { provider: { key: "not the account's" } });
  await waiting.serve();
  await eventually(async () => (await waiting.json("status")).mirror?.state).toBe("key_refused");
  writeFileSync(settingsOf("broken"), "[receiver");
  const { code, stdout } = await status();
  expect([code, ...stdout.trim().split("\n")]).toEqual([
    1,
    expect.stringMatching(/^✗ listingsd-broken +unknown: .* is not valid TOML/),
    expect.stringMatching(new RegExp(`^✓ listingsd-good +127.0.0.1:${good.port} .* 0 alerts open.* no problems$`)),
    expect.stringMatching(/^✗ listingsd-stopped .* down: .*systemctl start listingsd-stopped/),
    expect.stringMatching(/^✗ listingsd-unset .* 0 alerts open +1 problem: .*secret/),
    expect.stringMatching(/^✗ listingsd-waiting .* 0 alerts open +1 problem, the mirror is behind: .*refuses/),
  ]);
  const { ok, instances } = JSON.parse((await status("--json")).stdout);
  expect([ok, ...instances.map(({ status }) => status.problems[0]?.code)]).toEqual([
    false,
    "unknown",
    undefined,
    "down",
    "no_secret",
    "key_refused",
  ]);
});

it("status --all does not let one instance answer for another that has a copy of its settings", async () => {
  const { settingsOf, status } = machine();
  const s = await site({ database: `${temporaryFolder()}/listingsd.db` });
  await s.serve();
  for (const name of ["north", "south"]) symlinkSync(s.env.LISTINGSD_CONFIG, settingsOf(name));
  const { code, stdout } = await status();
  expect([code, ...stdout.trim().split("\n")]).toEqual([
    1,
    expect.stringMatching(/^✗ listingsd-north .* admin.listen is .*listingsd-south.toml too/),
    expect.stringMatching(/^✗ listingsd-south .* admin.listen is .*listingsd-north.toml too/),
  ]);
});

it("install avoids the ports of a stopped instance, a broken one and another program, and keeps its own", async () => {
  const { settingsOf, install } = machine();
  const portsOf = (name) => {
    const { receiver, admin } = loadConfig(settingsOf(name), {});
    return [receiver.listen.port, admin.listen.port];
  };
  await install("--name", "stopped");
  await install("--name", "broken");
  const taken = [...portsOf("stopped"), ...portsOf("broken")];
  writeFileSync(settingsOf("broken"), `${readFileSync(settingsOf("broken"))}\n[oops`);
  const busy = taken.at(-1) + 2;
  const program = createServer().listen(busy, "127.0.0.1");
  onTestFinished(() => void program.close());
  // If it fails, some other program has the port, which serves as well.
  await once(program, "listening").catch(() => {});

  expect((await install("--name", "new")).code).toBe(0);
  const ports = portsOf("new");
  expect(new Set([...taken, busy, ...ports]).size).toBe(7);
  await install("--name", "new");
  expect(portsOf("new")).toEqual(ports);
});

it("install --all upgrades every instance, or none if one has a fault", async () => {
  const { root, settingsOf, install } = machine();
  const units = ["north", "south"].map((name) => `${root}/etc/systemd/system/listingsd-${name}.service`);
  const replaced = [`${root}/usr/local/bin/listingsd`, ...units];
  const stillOld = () => replaced.filter((path) => readFileSync(path, "utf8") === "old");
  for (const name of ["north", "south"]) await install("--name", name);
  for (const path of replaced) writeFileSync(path, "old");
  const settings = readFileSync(settingsOf("south"), "utf8");

  writeFileSync(settingsOf("south"), `colour = "red"\n${settings}`);
  expect(await install("--all")).toMatchObject({ code: 1, stderr: expect.stringMatching(/listingsd-south: colour/) });
  expect(stillOld()).toEqual(replaced);

  writeFileSync(settingsOf("south"), settings);
  expect((await install("--all")).stdout).toContain("Upgraded listingsd-north, listingsd-south, and kept");
  expect(stillOld()).toEqual([]);
  expect(readFileSync(settingsOf("south"), "utf8")).toBe(settings);
  expect(readdirSync(`${root}/etc/listingsd`)).toEqual(["listingsd-north.toml", "listingsd-south.toml"]);
});

it.skipIf(lacks("caddy"))("serves each account at its own path behind the manual's Caddyfile", async () => {
  const [north, south] = [await site({ receiver: { secret: "n" } }), await site({ receiver: { secret: "s" } })];
  await Promise.all([north.serve(), south.serve()]);
  const url = await caddyFrom("Several accounts", { "127.0.0.1:8789": north.port, "127.0.0.1:8791": south.port });
  const send = async (name, secret) => (await post(`${url}/${name}/webhooks`, { event: "ping" }, secret)).status;
  expect(await Promise.all([send("north", "n"), send("south", "s"), send("south", "n"), send("east", "n")])).toEqual([
    200, 200, 401, 404,
  ]);
});
