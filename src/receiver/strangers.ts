import type { Server } from "node:http";
import type { Socket } from "node:net";

const MAX_STRANGERS = 2048;

/** Under TLS a request's socket is not the one that was accepted, but they share a peer. */
function peerOf(socket: Socket): string {
  return `${socket.remoteAddress} ${socket.remotePort}`;
}

/**
 * The connections that have not yet carried a good signature. Past the limit the oldest is closed: refusing the
 * newest, as `maxConnections` does, would let idle connections shut the provider out.
 */
export class Strangers {
  private readonly byPeer = new Map<string, Socket>();
  private readonly trusted = new WeakSet<Socket>();

  watch(server: Server): void {
    server.on("connection", (socket) => {
      const peer = peerOf(socket);
      this.byPeer.set(peer, socket);
      socket.on("close", () => this.byPeer.get(peer) === socket && this.byPeer.delete(peer));
      if (this.byPeer.size <= MAX_STRANGERS) return;
      for (const [oldestPeer, oldest] of this.byPeer) {
        this.byPeer.delete(oldestPeer);
        oldest.destroy();
        return;
      }
    });
  }

  trust(socket: Socket): void {
    if (this.trusted.has(socket)) return;
    this.trusted.add(socket);
    this.byPeer.delete(peerOf(socket));
  }
}
