import { once } from "node:events";
import { statSync } from "node:fs";
import { expect, it } from "vitest";
import { reviewEvent } from "../support/events.ts";
import { inboxOnly, post, SECOND } from "../support/harness.ts";
import { rawConnection, requestHead } from "../support/sockets.ts";

const MIB = 1024 * 1024;

it("takes a body of 1 MiB and refuses one byte more", async () => {
  const h = await inboxOnly();
  expect((await h.send(Buffer.alloc(MIB, "a"))).status).toBe(200);
  const { socket, answer } = await rawConnection(h.url);
  socket.write(requestHead(h.simulator.secret, Buffer.alloc(MIB + 1)));
  expect(await answer()).toMatch(/^HTTP\/1.1 413/);
  expect(h.count("events")).toBe(1);
});

it("answers an oversized chunked body before it ends, and then a webhook on the same connection", async () => {
  const h = await inboxOnly();
  const { socket, answer } = await rawConnection(h.url);
  socket.write(requestHead(h.simulator.secret, "", "Transfer-Encoding: chunked"));
  socket.write(`${(2 * MIB).toString(16)}\r\n${"a".repeat(2 * MIB)}\r\n`);
  expect(await answer()).toMatch(/^HTTP\/1.1 413/);

  const body = JSON.stringify(reviewEvent());
  socket.write(`0\r\n\r\n${requestHead(h.simulator.secret, body)}${body}`);
  expect(await answer()).toMatch(/^HTTP\/1.1 200/);
  expect(h.column("SELECT body FROM events")).toEqual([body]);
});

it("keeps an idle connection for longer than a pooling proxy does", async () => {
  const h = await inboxOnly();
  const { socket, answer } = await rawConnection(h.url);
  const body = JSON.stringify(reviewEvent());
  socket.write(requestHead(h.simulator.secret, body) + body);
  const [, seconds] = /keep-alive: timeout=(\d+)/i.exec(await answer());
  expect(Number(seconds)).toBeGreaterThan(120);
});

it("closes the oldest strangers' connections, and never the provider's", async () => {
  const h = await inboxOnly();
  const provider = await rawConnection(h.url);
  const deliver = () => {
    const body = JSON.stringify(reviewEvent());
    provider.socket.write(requestHead(h.simulator.secret, body) + body);
    return provider.answer();
  };
  await deliver();
  const idle = [];
  for (let count = 0; count < 2100; count++) idle.push((await rawConnection(h.url)).socket);

  expect((await h.send(reviewEvent())).status).toBe(200);
  expect(await deliver()).toMatch(/^HTTP\/1.1 200/);
  await expect.poll(() => idle.filter((socket) => !socket.destroyed).length).toBeLessThanOrEqual(2048);
  expect([idle[0].destroyed, idle.at(-1).destroyed]).toEqual([true, false]);
});

it("cuts off the oldest slow senders when unfinished bodies fill their allowance", async () => {
  const h = await inboxOnly();
  const slow = [];
  for (let count = 0; count < 40; count++) {
    const { socket } = await rawConnection(h.url);
    if (!socket.write(requestHead("a guess", Buffer.alloc(MIB)) + "a".repeat(MIB - 1))) await once(socket, "drain");
    slow.push(socket);
  }
  await expect.poll(() => slow.filter((socket) => !socket.destroyed).length).toBeLessThanOrEqual(32);
  expect((await h.send(reviewEvent())).status).toBe(200);
  expect(h.count("events")).toBe(1);
});

it("cuts off a body that comes in thousands of pieces", async () => {
  const h = await inboxOnly();
  const { socket } = await rawConnection(h.url);
  socket.write(requestHead("a guess", "", "Transfer-Encoding: chunked") + "1\r\na\r\n".repeat(5000));
  await expect.poll(() => socket.destroyed).toBe(true);
  expect((await h.send(reviewEvent())).status).toBe(200);
});

it("spends no disk, no open connection and one log line for each reason on a flood of bad signatures", async () => {
  const h = await inboxOnly();
  for (let count = 0; count < 3; count++) await post(h.url, reviewEvent(), "a guess");
  await h.run(SECOND);
  const [walBytes, logLines] = [statSync(`${h.database}-wal`).size, h.logs.length];
  for (let count = 0; count < 300; count++) await post(h.url, reviewEvent(), "a guess");
  await h.run(SECOND);
  expect((await fetch(h.url, { method: "POST" })).headers.get("connection")).toBe("close");
  expect(statSync(`${h.database}-wal`).size).toBe(walBytes);
  expect(h.logs.length).toBe(logLines + 1);
  expect((await h.status()).receiver.rejections.mismatch).toBe(303);
});
