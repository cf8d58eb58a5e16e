import type { IncomingMessage } from "node:http";

export const MAX_BODY_BYTES = 1024 * 1024;
/** For all unfinished bodies together. Until one is whole, its sender could be anyone. */
const MAX_UNFINISHED_BYTES = 32 * MAX_BODY_BYTES;
/** A body sent a byte at a time would otherwise cost hundreds of times its size, in memory and in time. */
const MAX_PIECES = 4096;
const PIECE_OVERHEAD_BYTES = 512;

export type Body = Buffer | "too_large" | "cut_off";

/** Reads raw bodies, within limits that hold for all of them together. */
export class BodyReader {
  /** The bytes held for each request, oldest request first. */
  private readonly unfinished = new Map<IncomingMessage, number>();
  private heldBytes = 0;

  /** Calls `onBody` exactly once. */
  read(incoming: IncomingMessage, onBody: (body: Body) => void): void {
    if (Number(incoming.headers["content-length"]) > MAX_BODY_BYTES) {
      onBody("too_large");
      return;
    }
    let chunks: Buffer[] | null = [];
    let size = 0;
    const finish = (body: Body): void => {
      chunks = null;
      this.release(incoming);
      onBody(body);
    };
    // The stream keeps flowing, so the rest of an oversized body is discarded and its connection stays usable.
    incoming.on("data", (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BODY_BYTES) finish("too_large");
      else if (chunks.length > MAX_PIECES) incoming.destroy();
      else this.hold(incoming, chunk.length + PIECE_OVERHEAD_BYTES);
    });
    incoming.on("end", () => chunks && finish(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
    incoming.on("close", () => chunks && finish("cut_off"));
  }

  private hold(incoming: IncomingMessage, bytes: number): void {
    this.unfinished.set(incoming, (this.unfinished.get(incoming) ?? 0) + bytes);
    this.heldBytes += bytes;
    if (this.heldBytes <= MAX_UNFINISHED_BYTES) return;
    // A real webhook is whole within moments, so the oldest is the one to lose.
    for (const oldest of this.unfinished.keys()) {
      this.release(oldest);
      oldest.destroy();
      if (this.heldBytes <= MAX_UNFINISHED_BYTES) return;
    }
  }

  private release(incoming: IncomingMessage): void {
    this.heldBytes -= this.unfinished.get(incoming) ?? 0;
    this.unfinished.delete(incoming);
  }
}
