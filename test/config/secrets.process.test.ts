// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how the settings name a variable.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { fileOf, serve } from "../support/harness.ts";
import { eventually, finished, LISTINGSD, launch, site } from "../support/process.ts";

it("serves with secrets that only the service has, reads them again at a reload, and shows them nowhere", async () => {
  const paths = [];
  const hook = await serve((request) => {
    paths.push(new URL(request.url).pathname);
    return new Response("hunter2", { status: paths.length === 1 ? 200 : 500 });
  });
  const app = { name: "app", stream: "events", url: "${HOOK}" };
  const s = await site({ receiver: { secret: "${SECRET}" }, destination: [app, { name: "other", url: "${OTHER}" }] });
  const [HOOK_FILE, SECRET_FILE] = [fileOf(`${hook.url}/hunter2-old\n`), fileOf(`${s.simulator.secret}\n`)];
  const env = { ...s.env, HOOK_FILE, SECRET_FILE };
  const service = launch([...LISTINGSD, "serve"], { env });
  await eventually(() => service.stdout).toContain('"listening"');
  const send = () => finished([...LISTINGSD, "send", "profile.updated"], { env });

  await send();
  await eventually(() => paths).toEqual(["/hunter2-old"]);
  const { problems } = await s.json("status");
  expect(problems).toMatchObject([{ code: "destination_held", problem: expect.stringContaining("url needs OTHER") }]);

  s.configure({ destination: [app] });
  writeFileSync(HOOK_FILE, `${hook.url}/hunter2-new\n`);
  expect((await s.run("reload")).code).toBe(0);
  await send();
  await eventually(() => s.column("SELECT last_error FROM deliveries").join()).toContain("HTTP 500");
  expect(paths[1]).toBe("/hunter2-new");

  const headers = { authorization: `Bearer ${readFileSync(`${s.database}.token`, "utf8").trim()}` };
  const page = await (await fetch(s.adminUrl, { headers })).text();
  expect(page).toContain("HTTP 500");
  const shown = [await s.run("status", "--json"), await finished([...LISTINGSD, "check", "--send"], { env }), service];
  const stored = readdirSync(s.folder).map((file) => readFileSync(join(s.folder, file), "latin1"));
  for (const text of [...shown.map(({ stdout, stderr }) => stdout + stderr), page, ...stored])
    expect([text.includes("hunter2"), text.includes(s.simulator.secret)]).toEqual([false, false]);
});

it("logs in with a URL's user and password, and shows them nowhere", async () => {
  const logins = {};
  const server = await serve((request) => {
    const [, base64] = request.headers.get("authorization").split(" ");
    logins[new URL(request.url).pathname] = Buffer.from(base64, "base64").toString();
    return new Response();
  });
  const at = (login, path) => server.url.replace("//", `//${login}@`) + path;
  const destination = [
    { name: "app", url: at("me:${PASS}", "/app") },
    { name: "phone", type: "ntfy", url: at(":hunter2%2F100%", "/ntfy/topic") },
    { name: "chat", type: "discord", url: at("me@example.com:hunter2", "/discord") },
    { name: "both", url: at("me:hunter2", "/both"), headers: { Authorization: `Bearer ${btoa("header")}` } },
  ];
  const s = await site({ destination, heartbeat: { url: at("hunter2", "/beat") } });
  s.env.PASS = "hunter2 #/?%41é";
  const service = await s.serve();
  const check = await s.run("check", "--send", "--url", at("me:hunter2", "/check"));
  const send = await s.run("send", "profile.updated", "--url", at("me:hunter2", "/send"));
  await eventually(() => logins).toEqual({
    "/app": "me:hunter2 #/?%41é",
    "/ntfy/": ":hunter2/100%",
    "/discord": "me@example.com:hunter2",
    "/both": "header",
    "/check": "me:hunter2",
    "/send": "me:hunter2",
    "/beat": "hunter2:",
  });
  expect(check.stdout).toContain('destination "both": the login in url has no effect');
  expect(send.stdout).toContain(`${server.url}/send: HTTP 200`);
  for (const { stdout, stderr } of [service, check, send, await s.run("status", "--json")])
    expect(stdout + stderr).not.toContain("hunter2");
});

it("refuses a read token that is the admin token, whether that was set or generated", async () => {
  const refusal = "admin.read_token is the same as the admin token";
  const s = await site();
  const service = await s.serve();
  s.configure({ admin: { read_token: readFileSync(`${s.database}.token`, "utf8") } });
  service.child.kill("SIGHUP");
  await eventually(() => service.stdout).toMatch(
    /the old settings stay in use.*same as the admin|same as the admin.*the old settings stay/,
  );

  s.configure({ admin: { token: "same", read_token: "same" } });
  expect(await s.run("check")).toMatchObject({ code: 1, stdout: expect.stringContaining(`✗ ${refusal}`) });
  service.child.kill();
  await service.exit;
  expect((await s.serve()).stdout).toContain(refusal);
  await expect(fetch(s.adminUrl)).rejects.toThrow();
});
