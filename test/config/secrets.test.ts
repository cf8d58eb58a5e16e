// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how the settings name a variable.

import { stringify } from "smol-toml";
import { expect, it, onTestFinished, vi } from "vitest";
import { loadConfig, parseConfig, parseWithoutSecrets } from "../../src/config/config.ts";
import { adminConfig, readToken, receivingConfig } from "../../src/config/main-thread.ts";
import { readSettings } from "../../src/config/settings-file.ts";
import { sandboxSettings } from "../../src/sandbox/sandbox.ts";
import { fileOf } from "../support/harness.ts";

const read = (given, environment = {}) => readSettings(fileOf(stringify(given)), environment);
const load = (given, environment) => parseConfig(read(given, environment));

it("takes a variable in each secret, key, token, URL and header, and nowhere else", () => {
  const app = { name: "${A}", url: "https://example.com/${A}/${B}", headers: { Authorization: "Bearer ${A}" } };
  const given = {
    receiver: { secret: "${A}" },
    provider: { key: "${B}", url: "${URL}" },
    admin: { token: "$${A} $A", read_token: "${ODD}" },
    heartbeat: { url: "${URL}" },
    destination: [app],
  };
  const url = "https://example.com/x";
  expect(load(given, { A: "a", A_FILE: "/missing", B_FILE: fileOf("b"), URL: url, ODD: "$& ${A}" })).toMatchObject({
    receiver: { secret: "a" },
    provider: { key: "b", url },
    admin: { token: "${A} $A", read_token: "$& ${A}" },
    heartbeat: { url },
    destination: [{ name: "${A}", url: "https://example.com/a/b", headers: { authorization: "Bearer a" } }],
  });
});

it.each(["hunter2", "hunter2\n", "hunter2\r\n", "\ufeffhunter2\r\n\r\n", "  hunter2\t\n"])(
  "reads a file saved as %j",
  (contents) => {
    const path = fileOf(contents);
    const environment = { A_FILE: path, LISTINGSAPI_KEY_FILE: path, LISTINGSAPI_WEBHOOK_SECRET_FILE: path };
    expect(load({ heartbeat: { url: "https://example.com/${A}/ping" } }, environment)).toMatchObject({
      heartbeat: { url: "https://example.com/hunter2/ping" },
      provider: { key: "hunter2" },
      receiver: { secret: "hunter2" },
    });
  },
);

it.each([
  '\ufeff[receiver]\r\nsecret = "${A}"\r\n',
  "[receiver]\nsecret = '${A}' # from ${B}",
  '[receiver]\n\tsecret=" ${A} "',
  '[receiver]\nsecret = """\n${A}\n"""',
  'receiver = { secret = "${A}" }',
])("reads settings typed as %j", (contents) => {
  expect(parseConfig(readSettings(fileOf(contents), { A: "a" })).receiver.secret).toBe("a");
});

it("keeps a generated secret that happens to hold the start of a reference", () => {
  expect(load({ receiver: { secret: "k}9${x!2" } }).receiver.secret).toBe("k}9${x!2");
});

it("takes a password as it is, whatever a URL would make of it", () => {
  const pass = "p#s/s?%41@:$ é";
  const url = "smtp://me@example.com:${PASS}@example.com";
  const mail = { name: "mail", type: "email", url, from: "a@example.com", to: "b@example.com" };
  expect(load({ destination: [mail] }, { PASS: pass }).destination[0].url.auth).toEqual({
    user: "me@example.com",
    pass,
  });
});

it.each([
  ["${A}", () => ({}), "provider.key needs A, which is empty or not set: set it, or set A_FILE"],
  ["${A}", () => ({ A_FILE: fileOf("\n") }), "needs A, which is empty or not set"],
  ["${toString}", () => ({}), "needs toString, which is empty or not set"],
  ["${A}", () => ({ A_FILE: "hunter2" }), "the file that A_FILE names, which cannot be read (ENOENT)"],
  ["${A}", () => ({ A_FILE: fileOf(Buffer.from("\ufeffhunter2", "utf16le")) }), "which is not UTF-8"],
  ["${A}", () => ({ A: "hunter2\nhunter2" }), "provider.key holds a line break"],
  ["${A:-hunter2}", () => ({}), "names no variable: write ${NAME}, or $${"],
  ["${hunter2", () => ({}), "names no variable"],
  ["", () => ({ LISTINGSAPI_KEY_FILE: "hunter2" }), "provider.key needs the file that LISTINGSAPI_KEY_FILE names"],
  ["", () => ({ LISTINGSAPI_KEY_FILE: fileOf("hunter2é") }), "provider.key (from LISTINGSAPI_KEY_FILE) holds"],
])("explains the key %j without quoting a value (%#)", (key, environment, explanation) => {
  expect(() => load({ provider: { key } }, environment())).toThrow(explanation);
  expect(() => load({ provider: { key } }, environment())).not.toThrow("hunter2");
});

it("asks only for the values that a command needs", () => {
  const path = fileOf(
    stringify({
      receiver: { secret: "${SECRET}" },
      provider: { key: "${KEY}" },
      admin: { token: "${TOKEN}", read_token: "${READ_TOKEN}" },
      destination: [{ name: "app", url: "https://example.com", headers: { a: "${HEADER}" } }],
      report: [{ name: "weekly", schedule: "0 8 * * 1", query: "SELECT 1", to: "app" }],
    }),
  );
  const settings = (environment) => readSettings(path, environment);
  expect(loadConfig(path, {}).report).toHaveLength(1);
  expect(receivingConfig(settings({ SECRET: "s" })).receiver.secret).toBe("s");
  expect(() => receivingConfig(settings({}))).toThrow("receiver.secret needs SECRET");
  expect(parseWithoutSecrets(settings({ KEY: "k" }), "provider").provider.key).toBe("k");
  expect(() => parseWithoutSecrets(settings({}), "provider")).toThrow("provider.key needs KEY");
  expect(readToken(adminConfig(settings({ TOKEN: "t" })))).toBe("t");
  const admin = adminConfig(settings({}));
  expect(() => readToken(admin)).toThrow("admin.token needs TOKEN");
});

it("gives a sandbox its destinations' variables, and none of the real service's", () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("LISTINGSD_HOOK", "https://example.com/hook");
  vi.stubEnv("LISTINGSAPI_KEY_FILE", fileOf("hunter2"));
  const app = { name: "app", url: "${LISTINGSD_HOOK}" };
  const sandbox = (destination) =>
    sandboxSettings(
      fileOf(stringify({ receiver: { secret: "${UNSET}" }, destination })),
      "/",
      `whsec_${"a".repeat(32)}`,
    );
  expect(parseConfig(sandbox([app])).destination[0].url).toBe("https://example.com/hook");
  expect(JSON.stringify(sandbox([{ ...app, headers: { a: "${LISTINGSAPI_KEY}" } }]))).not.toContain("hunter2");
});
