import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, it, onTestFinished, vi } from "vitest";
import { layoutOf, nameOrPathOf } from "../../src/cli/install/layout.ts";
import { settingsFile } from "../../src/cli/install/templates.ts";
import { parseConfig } from "../../src/config/config.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, DAY, HOUR, MINUTE, NO_SWEEPS, SECOND, started, temporaryFolder } from "../support/harness.ts";
import { withReaders } from "../support/readers.ts";

async function wordsOn(h, path = "/?page=service") {
  const page = await (await h.fetchAdmin(path)).text();
  return page
    .replace(/<[^>]+>/g, " ")
    .replaceAll("&#39;", "'")
    .replace(/\s+/g, " ");
}

const MAIL = { url: "smtp://127.0.0.1:1", from: "alerts@example.com" };

it("says whom a report has not reached, and gives the date of its next run", async () => {
  const [chat, app] = [await recorder(), await recorder()];
  chat.respond = () => 400;
  app.respond = () => 503;
  const h = await backfilled({
    settings: {
      sweeps: { ...NO_SWEEPS, timezone: "America/New_York" },
      destination: [
        { name: "chat", type: "slack", url: chat.url, stream: "none" },
        { name: "app", url: app.url, stream: "none" },
      ],
      report: [{ name: "count", schedule: "0 6 * * 1", query: "SELECT count(*) FROM locations", to: ["chat", "app"] }],
    },
  });
  await h.run(HOUR);
  expect(await wordsOn(h)).toContain(
    "1 row · given up for chat · not yet delivered to app Mon 9 Mar 2026, 06:00 EDT, in 7 days",
  );

  chat.respond = app.respond = null;
  await h.admin("/v1/reports/count/send", {});
  await h.run(HOUR);
  expect((await h.status()).reports).toMatchObject([{ waiting_for: [], failed_for: [] }]);
});

it("counts the alerts that wait for a reader's hours", async () => {
  const { h, told } = await withReaders({ ann: { alerts: ["bad_reviews"], hours: "11:00-17:00" } });
  await told(() => h.account.addReview(h.location, { rating: 1 }));
  const words = await wordsOn(h);
  expect(words).toContain("Waiting alerts to send when their readers' hours begin: 1");
  expect(words).toContain("ann outside its hours 1 alert");
  expect(words).toMatch(/Recent changes.*Waiting for ann.*Recent webhooks/);

  expect(await told(undefined, HOUR)).toHaveLength(1);
  expect(await wordsOn(h)).toMatch(/Waiting nothing.*ann ok 0/);
});

it("does not call an alert waiting once it has closed untold", async () => {
  const { h, told } = await withReaders({ ann: { alerts: ["bad_reviews"], only_after: "2d" } });
  const review = h.account.addReview(h.location, { rating: 1 });
  await h.run(MINUTE);
  expect(await wordsOn(h, `/?id=${review.id}`)).toContain("ann: waiting");
  await told(() => h.account.reply(review, "Sorry."));
  const story = await wordsOn(h, `/?id=${review.id}`);
  expect(story).toContain("ann: left out: the alert closed before it was due");
  expect(story).not.toContain("ann: waiting");
  expect(await wordsOn(h)).not.toContain("Waiting for ann");
});

it("says that the last backup has been deleted", async () => {
  const h = await started({ settings: { sweeps: NO_SWEEPS, backup: { folder: temporaryFolder() } } });
  await h.run(DAY, () => h.logs.some(({ msg }) => msg === "made a backup"));
  const { backup } = await h.status();
  expect(backup.is_missing).toBe(false);
  rmSync(backup.last.file);
  expect(await wordsOn(h)).toContain(`Backup the last one is gone: ${backup.last.file}`);
});

it("aims each remedy at the settings that the service was started with", async () => {
  expect(["/etc/listingsd/listingsd.toml", "/etc/listingsd/listingsd-north.toml", "my.toml"].map(nameOrPathOf)).toEqual(
    [undefined, "north", join(process.cwd(), "my.toml")],
  );
  const h = await started({ installedAs: "/srv/my shops.toml", settings: { reciever: {}, provider: { plann: 1 } } });
  expect((await h.status()).problems).toMatchObject([
    {
      problem: expect.stringContaining("`listingsd --config '/srv/my shops.toml' check`"),
      remedy: "Mend the settings, and run `listingsd --config '/srv/my shops.toml' reload`.",
    },
  ]);
});

it.each([
  ["[mail]", { mail: { ...MAIL, url: "nowhere" } }, "email,locations\nann@example.com,all"],
  ["the whole sheet", { mail: MAIL }, "name\nAnn"],
])("does not say that others go on after a fault in %s", async (_, settings, sheet) => {
  const file = join(temporaryFolder(), "people.csv");
  writeFileSync(file, sheet);
  const h = await started({ settings: { ...settings, people: { file } } });
  await h.run(SECOND);
  expect((await h.status()).problems).toMatchObject([
    { problem: expect.stringMatching(/^Everyone who depends on this is held.*They will miss nothing\.$/) },
  ]);
});

it.each([
  ["a-secret", true],
  ["", false],
])("says that webhooks are kept only if they are, with the secret '%s'", async (secret, areKept) => {
  const h = await started({ settings: { receiver: { secret }, reciever: {} } });
  const [down] = (await h.status()).problems;
  expect([down.code, down.problem.includes("being kept")]).toEqual(["workers_down", areKept]);
});

it("shows people.timezone unless sweeps.timezone is set, and moves no schedule", () => {
  const zonesWith = (sweeps) => {
    const chat = { type: "slack", url: "http://localhost" };
    const destination = [
      { name: "any", ...chat },
      { name: "days", ...chat, hours: "09:00-17:00" },
    ];
    const people = { file: "people.csv", timezone: "America/New_York" };
    const config = parseConfig({ given: { receiver: {}, sweeps, mail: MAIL, people, destination }, folder: "/srv" });
    return [config.timezone, config.sweeps.timezone, ...config.destination.map(({ timezone }) => timezone)];
  };
  expect(zonesWith({})).toEqual(["America/New_York", "UTC", "America/New_York", "UTC"]);
  expect(zonesWith({ timezone: "UTC" })).toEqual(["UTC", "UTC", "UTC", "UTC"]);
});

it.each([
  ["Europe/Lisbon", "Europe/Lisbon"],
  ["Nowhere/Known", "UTC"],
])("writes a machine's zone of %s into new settings as %s", (timeZone, written) => {
  const spy = vi.spyOn(Intl.DateTimeFormat.prototype, "resolvedOptions").mockReturnValue({ timeZone } as never);
  onTestFinished(() => spy.mockRestore());
  expect(parse(settingsFile(layoutOf(undefined), { receiver: 1, admin: 2 })).sweeps).toEqual({ timezone: written });
});
