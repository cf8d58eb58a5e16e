import dns from "node:dns";
import { once } from "node:events";
import { createServer, getDefaultAutoSelectFamilyAttemptTimeout } from "node:net";
import { gzipSync } from "node:zlib";
import { expect, it, onTestFinished, vi } from "vitest";
import { NEARBY, request } from "../../src/lib/http-client.ts";
import { SECOND, serve } from "../support/harness.ts";

const get = (url) => request(NEARBY, { url, timeoutMs: 30 * SECOND });

it("blames a name that is not found, and does not quote the URL", async () => {
  const notFound = Object.assign(new Error("hunter2.invalid"), { code: "ENOTFOUND" });
  const lookup = vi.spyOn(dns, "lookup").mockImplementation((_name, _options, done) => setImmediate(done, notFound));
  onTestFinished(() => lookup.mockRestore());
  await expect(get("https://hunter2.invalid/")).rejects.toThrow(
    /^the host's name was not found \(ENOTFOUND\): check the spelling of the host in the URL, and this machine's DNS$/,
  );
  expect(lookup).toHaveBeenCalledOnce();
});

it("gives each of a name's addresses time for a lost packet to be sent again", () => {
  expect(getDefaultAutoSelectFamilyAttemptTimeout()).toBeGreaterThan(SECOND);
});

it("keeps to its deadline while it is still connecting", async () => {
  const silent = createServer().listen(0, "127.0.0.1");
  await once(silent, "listening");
  onTestFinished(() => silent.close());
  const timers = [];
  const after = (_ms, fire) => {
    timers.push(fire);
    return () => {};
  };
  const asking = request({ ...NEARBY, clock: { after } }, { url: `https://127.0.0.1:${silent.address().port}` });
  const [socket] = await once(silent, "connection");
  onTestFinished(() => socket.destroy());
  timers[0]();
  await expect(asking).rejects.toThrow("no answer in time");
  expect(socket.resume().readableEnded).toBe(false);
});

it("reads a compressed answer with odd headers, and follows no redirect", async () => {
  const { url } = await serve(({ headers }) => {
    const odd = [
      ["content-encoding", "gzip"],
      ["location", Buffer.from("/☕").toString("latin1")],
      ["set-cookie", "a=1"],
      ["set-cookie", "b=2"],
    ];
    const body = gzipSync(`${headers.get("user-agent")} takes ${headers.get("accept-encoding")} ☕`);
    return new Response(body, { status: 302, headers: odd });
  });
  expect(await get(url)).toMatchObject({ ok: false, status: 302, text: "listingsd takes gzip ☕" });
});
