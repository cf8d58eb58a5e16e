// What the scenarios share: ways to time a webhook, and the list of targets.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { promisify } from "node:util";
import { numeral } from "../../../src/lib/text.ts";
import { SIGNATURE_HEADER, sign } from "../../../src/provider/signature.ts";
import type { Target } from "../report.ts";
import { reviewBody, SECRET, type Site } from "../rig.ts";

export const targets: Target[] = [];
export function record(what: string, measured: number, limit: number, unit = "ms"): void {
  console.log(`${what}: ${numeral(measured)} ${unit}`);
  targets.push([`${what} ≤ ${numeral(limit)} ${unit}`, numeral(measured), measured <= limit]);
}

/** A process's private memory, and its share of each page that it has in common with others. */
export function proportionalMegabytes(pid: number): number {
  const rollup = readFileSync(`/proc/${pid}/smaps_rollup`, "utf8");
  return (Number(/^Pss:\s+(\d+)/m.exec(rollup)?.[1] ?? 0) * 1024) / 1e6;
}

export async function timed(action: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

/** How long a webhook on a new connection takes to be acknowledged. A refusal counts as for ever. */
export function timeWebhook({ port }: Site, body = reviewBody()): Promise<number> {
  const headers = { [SIGNATURE_HEADER]: sign(SECRET, body), connection: "close" };
  return timed(async () => {
    const answer = await fetch(`http://127.0.0.1:${port}/webhooks`, { method: "POST", body, headers });
    if (!answer.ok) throw new Error("refused");
  }).catch(() => Number.POSITIVE_INFINITY);
}

/** Sends a webhook every 20 ms for as long as `trouble` lasts. */
export async function slowestDuring(site: Site, trouble: () => Promise<unknown>): Promise<number> {
  const answers: Promise<number>[] = [];
  const sender = setInterval(() => answers.push(timeWebhook(site)), 20);
  await trouble();
  clearInterval(sender);
  return Math.max(...(await Promise.all(answers)));
}

/** Has `wrk` ask as fast as it can. Resolves to the number of answers. */
export async function flood(url: string, connections: number, seconds: number, ...options: string[]): Promise<number> {
  const { stdout } = await promisify(execFile)("wrk", ["-t1", `-c${connections}`, `-d${seconds}s`, ...options, url]);
  return Number(/(\d+) requests in/.exec(stdout)?.[1]);
}

export async function openSockets({ port }: Site, count: number, first: string): Promise<Socket[]> {
  const sockets: Socket[] = [];
  while (sockets.length < count) {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    await once(socket, "connect");
    socket.resume().write(first);
    sockets.push(socket);
  }
  return sockets;
}
export const headOf = (length: number): string =>
  `POST /webhooks HTTP/1.1\r\nHost: a\r\nContent-Length: ${length}\r\n\r\n`;
