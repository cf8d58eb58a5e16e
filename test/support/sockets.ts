import { once } from "node:events";
import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { sign } from "../../src/provider/signature.ts";

/** A bare TCP connection, for what `fetch` will not do. */
export async function rawConnection(url) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").setNoDelay();
  onTestFinished(() => socket.destroy());
  let received = "";
  socket.on("data", (chunk) => (received += chunk)).on("error", () => {});
  await once(socket, "connect");

  /** The head of the next answer. */
  async function answer() {
    while (!received.includes("\r\n\r\n")) await once(socket, "data");
    const head = received.slice(received.indexOf("HTTP/1.1"), received.indexOf("\r\n\r\n"));
    received = "";
    return head;
  }
  return { socket, answer };
}

export function requestHead(secret, body, framing = `Content-Length: ${Buffer.byteLength(body)}`) {
  return `POST /webhooks HTTP/1.1\r\nHost: test\r\nX-ListingsAPI-Signature: ${sign(secret, body)}\r\n${framing}\r\n\r\n`;
}
