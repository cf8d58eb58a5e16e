import type { IncomingMessage } from "node:http";

export const MAX_BODY_BYTES = 1024 * 1024;
/** For all unfinished bodies together. Until one is whole, its sender could be anyone. */
const MAX_UNFINISHED_BYTES = 32 * MAX_BODY_BYTES;
/** A body sent a byte at a time would otherwise cost hundreds of times its size, in memory and in time. */
const MAX_PIECES = 4096;
const PIECE_OVERHEAD_BYTES = 512;

export type Body = Buffer | "too_large" | "cut_off";

/** Reads raw bodies from Node's own stream, which is about twice as fast as going through a web Request. */
export class BodyReader {
  /** The bytes held for each request, oldest request first. */
  private readonly unfinished = new Map<IncomingMessage, number>();
  private heldBytes = 0;

  read(incoming: IncomingMessage): Promise<Body> {
    if (Number(incoming.headers["content-length"]) > MAX_BODY_BYTES) return Promise.resolve("too_large");
    return new Promise((resolve) => {
      let chunks: Buffer[] = [];
      let size = 0;
      const finish = (body: Body): void => {
        // The stream keeps flowing, so the rest of an oversized body is discarded and its connection stays usable.
        incoming.off("data", collect);
        chunks = [];
        this.release(incoming);
        resolve(body);
      };
      const collect = (chunk: Buffer): void => {
        chunks.push(chunk);
        size += chunk.length;
        if (size > MAX_BODY_BYTES) finish("too_large");
        else if (chunks.length > MAX_PIECES) incoming.destroy();
        else this.hold(incoming, chunk.length + PIECE_OVERHEAD_BYTES);
      };
      incoming.on("data", collect);
      incoming.on("end", () => finish(Buffer.concat(chunks)));
      incoming.on("close", () => finish("cut_off"));
    });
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
