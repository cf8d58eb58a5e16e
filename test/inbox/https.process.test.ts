import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { freePort } from "../../scripts/free-port.ts";
import { caddyFrom } from "../support/caddy.ts";
import { makeCertificate } from "../support/certificate.ts";
import { serve, temporaryFolder } from "../support/harness.ts";
import { eventually, finished, LISTINGSD, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";

/** What `check --url` finds, less the private address, which loopback always is. */
async function checkUrl(s, url, env = {}) {
  const { stdout } = await finished([...LISTINGSD, "check", "--url", url], { env: { ...s.env, ...env } });
  expect(stdout).toContain("✗ 127.0.0.1 is a private address");
  return stdout.split("\n").find((line) => line.includes(url));
}

describe.skipIf(lacks("openssl"))("its own HTTPS", () => {
  it("warns two weeks before the certificate expires, reloads on SIGHUP, and keeps the old one if the new is bad", async () => {
    const folder = temporaryFolder();
    const s = await site({ receiver: makeCertificate(folder, 13) });
    const service = await s.serve();
    const url = s.url.replace("http:", "https:");
    const trusted = { NODE_EXTRA_CA_CERTS: `${folder}/cert.pem` };
    expect((await s.json("status")).problems).toMatchObject([{ problem: "The TLS certificate expires in 13 days." }]);
    // That this machine trusts it does not mean that the provider will.
    expect(await checkUrl(s, url, { SSL_CERT_FILE: `${folder}/cert.pem` })).toContain(
      "the certificate is not valid (DEPTH_ZERO_SELF_SIGNED_CERT)",
    );

    makeCertificate(folder, 15);
    service.child.kill("SIGHUP");
    await eventually(() => service.stdout).toContain("reloaded the settings");
    expect((await s.json("status")).problems).toEqual([]);

    const key = readFileSync(`${folder}/key.pem`);
    writeFileSync(`${folder}/key.pem`, "half written");
    service.child.kill("SIGHUP");
    await eventually(() => service.stdout).toContain("the old settings stay in use");
    expect((await s.json("status")).problems).toMatchObject([{ code: "certificate_unusable" }]);
    writeFileSync(`${folder}/key.pem`, key);
    expect(await checkUrl(s, url, trusted)).toMatch(/^✓ .* answered the handshake/);
    expect([(await s.run("reload")).code, (await s.json("status")).problems]).toEqual([0, []]);
  });

  it("is reached by send, with a certificate for another name, though a --url is still judged", async () => {
    const s = await site({ receiver: makeCertificate(temporaryFolder(), 30, "127.0.0.2") });
    await s.serve();
    expect(await s.json("send", "handshake")).toMatchObject({ ok: true, status: 200 });
    expect((await s.run("send", "handshake", "--url", s.url.replace("http:", "https:"))).stderr).toMatch(/certificate/);
  });

  it("takes a renewed certificate even when the rest of the settings are wrong", async () => {
    const folder = temporaryFolder();
    const s = await site({ receiver: makeCertificate(folder, 13) });
    await s.serve();
    makeCertificate(folder, 90);
    s.configure({ provider: { plan: "gold" } });
    expect((await s.run("reload")).code).toBe(1);
    expect(await s.json("status")).toMatchObject({ problems: [], warnings: [{ code: "settings_edited" }] });
  });
});

it("check --url names a redirect, a wrong secret, a wrong path, a closed port and a slow answer", async () => {
  const s = await site();
  await s.serve();
  const redirect = await serve(() => Response.redirect(s.url, 308));
  const silent = await serve(() => new Promise(() => {}));
  const slow = checkUrl(s, silent.url);
  expect(await checkUrl(s, redirect.url)).toContain(`it redirects to ${s.url}`);
  expect(await checkUrl(s, s.url, { LISTINGSAPI_WEBHOOK_SECRET: "another" })).toContain("a different secret");
  expect(await checkUrl(s, `${s.url}x`)).toContain("must end with receiver.path");
  expect(await checkUrl(s, `http://127.0.0.1:${await freePort()}`)).toContain("no connection (ECONNREFUSED)");
  expect(await checkUrl(s, s.url.replace("http:", "https:"))).toContain("does not speak TLS");
  expect(await checkUrl(s, s.url)).toContain("answered the handshake");
  expect(await s.json("status")).toMatchObject({ ok: true, receiver: { last_handshake_at: null } });
  expect(await slow).toContain("the answer is too slow");
});

it.skipIf(lacks("caddy", "openssl"))("works behind the manual's Caddyfile", async () => {
  const s = await site();
  await s.serve();
  const certificate = makeCertificate(s.folder, 30);
  const url = await caddyFrom("A public HTTPS address", { "127.0.0.1:8787": s.port }, certificate);
  expect(await checkUrl(s, `${url}/webhooks`, { NODE_EXTRA_CA_CERTS: certificate.tls_cert })).toContain(
    "answered the handshake",
  );
});

it.skipIf(lacks("caddy"))(
  "passes /my/ through the manual's Caddyfile, and logs no link when the service is down",
  async () => {
    const service = await serve((request) => new Response(new URL(request.url).pathname));
    let caddy = null;
    const upstreams = { "127.0.0.1:8787": new URL(service.url).port };
    const url = await caddyFrom("A public HTTPS address", upstreams, { onStart: (started) => (caddy = started) });
    expect(await (await fetch(`${url}/my/the-link`)).text()).toBe("/my/the-link");
    await service.close();
    expect((await fetch(`${url}/my/the-link`)).status).toBe(502);
    await eventually(() => caddy.stderr).toContain('"status":502');
    expect(caddy.stderr).not.toContain("the-link");
  },
);
