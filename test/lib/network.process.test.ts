// The servers here are at 127.0.0.2, which is loopback too, but is not one of the hosts that are always reached directly.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { describe, expect, it, onTestFinished } from "vitest";
import { freePort } from "../../scripts/free-port.ts";
import { listen } from "../../src/lib/http-server.ts";
import { makeCertificate } from "../support/certificate.ts";
import { serve, temporaryFolder } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";
import { eventually, finished, LISTINGSD, launch, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";

const HOST = "127.0.0.2";
const accept = () => new Response();

function certificateFor(address) {
  const { tls_cert, tls_key } = makeCertificate(temporaryFolder(), 30, address);
  return { path: tls_cert, pem: { cert: readFileSync(tls_cert), key: readFileSync(tls_key) } };
}

async function elsewhere(handler, tls = undefined, port = 0) {
  const listener = await listen(getRequestListener(handler), { on: { host: HOST, port }, setting: "the port", tls });
  onTestFinished(() => {
    listener.server.closeAllConnections();
    return listener.close();
  });
  return listener.url;
}

async function tinyproxy() {
  const [folder, port] = [temporaryFolder(), await freePort()];
  writeFileSync(`${folder}/conf`, `Listen 127.0.0.1\nPort ${port}\nTimeout 60\nLogLevel Info\nBasicAuth me hunter2\n`);
  const proxy = launch(["tinyproxy", "-d", "-c", `${folder}/conf`]);
  await eventually(() => proxy.stdout).toContain("Accepting connections");
  return {
    url: `http://me:hunter2@127.0.0.1:${port}`,
    requests: () => [...proxy.stdout.matchAll(/Request \(.*?\): (\w+ \S+)/g)].map(([, request]) => request),
  };
}

/** What `check --send` says of each of these URLs. */
async function sendTo(urls, env) {
  const mail = { type: "email", from: "a@example.com", to: "b@example.com" };
  const destination = urls.map((url, index) => ({ name: `d${index}`, url, ...(url.startsWith("smtp") && mail) }));
  const s = await site({ destination });
  const { stdout } = await finished([...LISTINGSD, "check", "--send"], { env: { ...s.env, ...env } });
  expect(stdout).not.toContain("hunter2");
  // What is wrong is printed first, so each is found by its name.
  return destination.map(({ name }) => {
    const [, ok, why] = new RegExp(`"${name}" (?:(accepted) a test message|.*test message (\\(.*))`).exec(stdout) ?? [];
    return ok ?? why;
  });
}

const saying = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

describe.skipIf(lacks("tinyproxy", "openssl"))("behind a proxy", () => {
  it("reads, delivers and beats through it, and reaches this machine and its own admin port directly", async () => {
    const [proxy, { path, pem }] = [await tinyproxy(), certificateFor(HOST)];
    const heard = new Set();
    const hear = (request) => {
      heard.add(new URL(request.url).pathname);
      return accept();
    };
    const [secure, plain, local] = [await elsewhere(hear, pem), await elsewhere(hear), (await serve(hear)).url];
    const s = await site({}, { locations: 1 });
    const provider = await elsewhere(s.simulator.rest.fetch, pem);
    s.configure({
      provider: { url: provider },
      admin: { listen: `${HOST}:${await freePort()}` },
      heartbeat: { url: `${plain}/beat` },
      destination: [
        { name: "app", url: `${secure}/app` },
        { name: "local", url: `${local}/local` },
      ],
    });
    Object.assign(s.env, { https_proxy: proxy.url, HTTP_PROXY: proxy.url.replace("http://", ""), SSL_CERT_FILE: path });
    await s.serve();
    await s.backfilled();
    await eventually(() => heard).toEqual(new Set(["/app", "/local", "/beat"]));
    expect(await s.json("status")).toMatchObject({ ok: true });
    const tunnel = (url) => `CONNECT ${new URL(url).host}`;
    expect(new Set(proxy.requests())).toEqual(new Set([tunnel(provider), tunnel(secure), `GET ${plain}/beat`]));
  });

  it("goes round it for a host in NO_PROXY", async () => {
    const [proxy, { path, pem }] = [await tinyproxy(), certificateFor(HOST)];
    const env = { HTTP_PROXY: proxy.url, NO_PROXY: `example.com, ${HOST}`, SSL_CERT_FILE: path };
    const urls = [await elsewhere(accept, pem), await elsewhere(accept), `http://${HOST}:${await freePort()}`];
    expect(await sendTo(urls, env)).toEqual(saying("accepted", "accepted", /^\(no connection \(ECONNREFUSED/));
    expect(proxy.requests()).toEqual([]);
  });

  it("tells the proxy's faults from the destination's", async () => {
    const proxy = await tinyproxy();
    const urls = [await elsewhere(accept, certificateFor(HOST).pem), await elsewhere(accept)];
    const both = (pattern) => saying(pattern, pattern);
    expect(await sendTo([...urls, `https://${HOST}:${await freePort()}`], { HTTP_PROXY: proxy.url })).toEqual(
      saying(/certificate is not trusted/, "accepted", /proxy would not or could not reach the host.*NO_PROXY/),
    );
    expect(await sendTo(urls, { HTTP_PROXY: proxy.url.replace("me:hunter2@", "") })).toEqual(
      both(/proxy refused the login \(HTTP 407\).*password in HTTPS_PROXY/),
    );
    expect(await sendTo(urls, { HTTP_PROXY: `me:hunter2%@127.0.0.1:${await freePort()}` })).toEqual(
      both(/no connection through the proxy \(ECONNREFUSED\)/),
    );
    expect(await sendTo(urls, { HTTPS_PROXY: "http://me:hunter2#@127.0.0.1" })).toEqual(
      both(/HTTPS_PROXY is not a URL/),
    );
  });
});

describe.skipIf(lacks("openssl"))("a private authority", () => {
  it.each(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])("is trusted from %s, for mail too", async (variable) => {
    const { path, pem } = certificateFor(HOST);
    const inboxes = [await mailServer({ host: HOST, ...pem }), await mailServer({ host: HOST, secure: true, ...pem })];
    const misnamed = (await serve(accept, { tls: pem })).url;
    const urls = [await elsewhere(accept, pem), ...inboxes.map(({ url }) => url), misnamed];
    expect(await sendTo(urls, { [variable]: path })).toEqual(
      saying("accepted", "accepted", "accepted", /certificate is for another host/),
    );
  });

  it("is named as the fault, with its remedy, in check, status and the last error", async () => {
    const url = await elsewhere(accept, certificateFor(HOST).pem);
    const s = await site({ destination: [{ name: "app", stream: "events", url }], heartbeat: { url } });
    await s.serve();
    await s.run("send", "profile.updated");
    const [problem, remedy] = saying(
      /certificate is not trusted \(DEPTH_ZERO_SELF_SIGNED_CERT\)\)/,
      /update-ca-certificates/,
    );
    await eventually(async () => (await s.json("status")).warnings).toMatchObject([
      { code: "destination_failing", problem, remedy },
      { code: "heartbeat_failing", problem, remedy },
    ]);
    expect((await s.run("status")).stdout).toMatch(/^app +paused: the certificate is not trusted \(\w+\) +1/m);
    expect(s.column("SELECT last_error FROM deliveries")).toEqual([remedy]);
    s.configure({ provider: { url, key: "key" } });
    expect((await s.run("check")).stdout).toMatch(
      /API key could not be used \(the certificate.*update-ca-certificates/,
    );
  });
});

it("reaches port 10080, which browsers refuse, and names an answer that is not what the URL promised", async () => {
  const plain = await elsewhere(accept, undefined, 10_080);
  const stranger = createServer((socket) => socket.resume().end("SSH-2.0-OpenSSH\r\n")).listen(0, HOST);
  await once(stranger, "listening");
  onTestFinished(() => stranger.close());
  expect(await sendTo([plain, plain.replace("http", "https"), `http://${HOST}:${stranger.address().port}`])).toEqual(
    saying("accepted", /answer could not be understood.*speaks TLS/, /answer could not be understood/),
  );
});
