import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { loadConfig } from "../../src/config/config.ts";
import { DAY, MINUTE, temporaryFolder } from "../support/harness.ts";

function load(contents, environment = {}) {
  const path = join(temporaryFolder(), "listingsd.toml");
  writeFileSync(path, contents);
  return loadConfig(path, environment);
}

it("has the documented defaults", () => {
  expect(loadConfig(undefined, {})).toMatchObject({
    name: "listingsd",
    database: join(process.cwd(), "listingsd.db"),
    receiver: { listen: { host: "127.0.0.1", port: 8787 }, path: "/webhooks", duplicate_window: 5 * MINUTE },
    provider: { limits: { minute: 10, hour: 600, day: 7200 }, share: 0.8 },
    admin: { listen: { host: "127.0.0.1", port: 8788 } },
    retention: { events: { ms: 90 * DAY }, changes: { ms: 365 * DAY }, deliveries: { ms: 30 * DAY } },
    destination: [],
  });
});

it("reads the manual's example", () => {
  const [, example] = /```toml\n(.*?)```/s.exec(readFileSync("docs/settings.md", "utf8"));
  expect(load(example).provider.limits.minute).toBe(50);
});

it("reads a file saved on Windows, and secrets pasted with a newline", () => {
  const config = load(
    '\ufeffname = "Café"\r\n[receiver]\r\nsecret = """abc\r\n"""\r\n[provider]\r\nplan = "Growth"\r\n',
    { LISTINGSAPI_KEY: "key\r\n" },
  );
  expect(config).toMatchObject({
    name: "Café",
    receiver: { secret: "abc" },
    provider: { key: "key", limits: { minute: 50 } },
  });
});

it("lets the environment override the file, unless it is empty", () => {
  const environment = { LISTINGSD_LISTEN: "[::1]:9", LISTINGSAPI_WEBHOOK_SECRET: "", LISTINGSD_DB: "other.db" };
  expect(load('database = "a.db"\n[receiver]\nlisten = "0.0.0.0:1"\nsecret = "kept"', environment)).toMatchObject({
    database: join(process.cwd(), "other.db"),
    receiver: { listen: { host: "::1", port: 9 }, secret: "kept" },
  });
});

it("takes a path in the file as relative to the file", () => {
  expect(load('database = "data/a.db"').database).toMatch(/listingsd-test-\w+\/data\/a.db$/);
});

const destination = (lines) => `[[destination]]\nname = "app"\n${lines}`;
it.each([
  ["[reciever]", "reciever is not a setting: here there can be name, database, receiver"],
  ['[provider]\napi_key = "hunter2"', "provider.api_key is not a setting: here there can be key,"],
  ['receiver = "hunter2"', "receiver must be a table"],
  ["[receiver]\nlisten = 8787", 'receiver.listen must be a host and a port in quotes, such as "127.0.0.1:8787"'],
  ['[receiver]\nlisten = "localhost:99999"', "receiver.listen must be a host and a port"],
  ['[receiver]\npath = "webhooks"', "receiver.path must be a plain path that starts with a slash"],
  ['[receiver]\ntls_cert = "a.pem"', "receiver needs both tls_cert and tls_key"],
  ["[receiver]\nsecret = hunter2", "is not valid TOML at line 2"],
  ['[retention]\nevents = "90"', "retention.events must be a duration"],
  ['[retention]\nevents = "-1d"', "retention.events must be a duration"],
  ['[provider]\nplan = "gold"', "provider.plan must be one of launch, growth"],
  ["[provider]\nshare = 80", "provider.share must be a number above 0 and at most 1"],
  ["[provider]\nper_day = 0", "provider.per_day must be 1 or more"],
  ['[provider]\nkey = "hunter2…"', "provider.key holds a line break or a character that is not ASCII"],
  ['[sweeps]\nposts = "hourly"', "sweeps.posts must be a cron pattern"],
  ['[sweeps]\nposts = "2099-01-01T00:00:00"', "sweeps.posts must be a cron pattern that recurs"],
  ['[sweeps]\ntimezone = "Mars/Base"', "sweeps.timezone must be the name of a time zone"],
  ['[destination]\nname = "app"', "destination must be written [[destination]]"],
  [destination(""), 'destination "app": url is missing'],
  [destination('url = "example.com/hunter2"'), 'destination "app": url must be a whole URL'],
  [destination('type = "ntfy"\nurl = "hunter2"'), 'destination "app": url must be a whole URL'],
  [destination('url = "https://me:hunter2#@example.com"'), "in a password write / as %2F, ? as %3F, # as %23"],
  ['name\u00a0= "shop"', "replace the no-break space"],
  ['```toml\nname = "shop"\n```', "remove the lines that start with ```"],
  ['name = "shop"\r[receiver]\r', "Unix or Windows line ends"],
  ['[backup]\nkeep = 3\n[backup]\nfolder = "b"', "under the one [heading] of its section"],
  ['[receiver]\nsecret = ""\nsecret = "hunter2"', "write each key once"],
  ['[provider]\nurl = "https://me:hunter2@example.com"', "provider.url cannot hold a user or password"],
  [destination('url = "https://example.com"\nsecret = "hunter2"'), 'destination "app": secret must be whsec_'],
  [
    destination('url = "https://example.com"\nheaders = { a = "hunter2\\nb" }'),
    'destination "app": headers holds a name or value',
  ],
  [destination('url = "https://example.com"\nmatch = "review.*"'), 'destination "app": match must be a list'],
  [destination('url = "https://example.com"\ntype = "ntfy"'), 'destination "app": url must end with the ntfy topic'],
  [destination('url = "https://example.com/my.topic"\ntype = "ntfy"'), "up to 64 letters, digits"],
  [destination('type = "fax"'), "type must be one of http, slack, discord, ntfy, teams, google_chat, email"],
  [destination('url = "https://example.com"\nto = ["a@example.com"]'), "to is only for type email"],
  [destination('type = "Teams"\nurl = "https://example.com"\nsecret = "hunter2"'), "secret is only for type http"],
  [
    destination('type = "email"\nurl = "smtp://me:hunter2@example.com?secure=false"'),
    "url must be smtp:// or smtps://",
  ],
  [
    destination('type = "email"\nurl = "smtp://example.com"\nfrom = "a@example.com"'),
    "to must be a list of one or more",
  ],
  [destination('type = "email"\nurl = "smtp://example.com"\nfrom = "Ann"'), "from must be one address"],
  [destination('url = "https://example.com"\n').repeat(2), 'destination "app": name is used twice'],
  [Buffer.from('\ufeffname = "x"', "utf16le"), "is not UTF-8: save it again"],
])("explains %j in one line that quotes no value", (contents, explanation) => {
  expect(() => load(contents)).toThrow(explanation);
  expect(() => load(contents)).not.toThrow(/hunter2|\n/);
});

it("names the variable that a bad value came from", () => {
  expect(() => loadConfig(undefined, { LISTINGSD_PLAN: "gold" })).toThrow(
    "provider.plan (from LISTINGSD_PLAN) must be one of",
  );
});
