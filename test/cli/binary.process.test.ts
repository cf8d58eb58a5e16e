// What bundling could break, and what only the binary does.

import { spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { temporaryFolder } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";
import { BINARY, finished, site } from "../support/process.ts";

it("sends a mail with check --send", async () => {
  const server = await mailServer();
  const email = { name: "owner", type: "email", url: server.url, from: "me@example.com", to: ["owner@example.com"] };
  const s = await site({ destination: [email] });
  await s.run("check", "--send");
  expect(server.mails).toMatchObject([{ recipients: ["owner@example.com"] }]);
});

const UNSHARE = ["unshare", "--map-root-user", "--mount"];
const mayMount = spawnSync(UNSHARE[0], [...UNSHARE.slice(1), "true"]).status === 0;
const mounted = (options, home) => [
  ...UNSHARE,
  "sh",
  "-c",
  `mount -t tmpfs -o ${options} home "$0" && exec "$@"`,
  home,
];

describe.skipIf(!BINARY || !mayMount)("as a user", () => {
  it.each([
    ["with no home", () => ["unshare", "--map-user=54321", "env", "-u", "HOME"], /unpack .* \/dev\/null\/.cache/],
    ["with a read-only home", (home) => mounted("ro", home), /cannot unpack its SQLite library into/],
    ["with a noexec home", (home) => mounted("noexec", home), /does not allow execution \(noexec\)/],
  ])("%s, it names the cause and a remedy that works", async (_, wrapperFor, cause) => {
    const HOME = temporaryFolder();
    const wrapper = wrapperFor(HOME);
    const s = await site();
    const env = { ...s.env, HOME };
    const run = (...args) => finished([...wrapper, BINARY, ...args], { env });
    const stdout = expect.stringMatching(/^\d+\.\d+\.\d+ \([\da-f]{7,}(-dirty)?\)\n$/);
    expect(await run("--version")).toMatchObject({ code: 0, stdout, stderr: "" });
    const refused = [await run("serve")];

    Object.assign(s.env, { HOME, PKG_NATIVE_CACHE_PATH: temporaryFolder() });
    await s.serve(wrapper);
    expect((await s.send({ event: "profile.updated", location_id: "7001" })).status).toBe(200);

    // A query opens the database in a child process.
    refused.push(await run("query", "SELECT 1"));
    for (const { code, stderr } of refused) {
      expect([code, stderr.trim().split("\n").length]).toEqual([1, 1]);
      expect(stderr).toMatch(cause);
      expect(stderr).toContain("set PKG_NATIVE_CACHE_PATH");
    }
  });
});
