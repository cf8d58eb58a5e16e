import type { Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";

const MAX_STRANGERS = 2048;
/** File descriptors that are set aside for listingsd's own files, threads and outgoing connections. */
const RESERVED_DESCRIPTORS = 48;
/** A connection this new may hold a webhook that has not been read yet. */
const NEW_FOR_MS = 1000;

interface Connection {
  socket: Socket;
  openedAt: number;
  /** The answer to its latest trusted request. */
  answer?: ServerResponse;
}

/** Under TLS a request's socket is not the one that was accepted, but they share a peer. */
function peerOf(socket: Socket): string {
  return `${socket.localPort} ${socket.remoteAddress} ${socket.remotePort}`;
}

/** Half of the process's spare descriptors. Out of descriptors, Node closes each new connection unread. */
function roomForConnections(): number {
  const report = process.report.getReport() as { userLimits?: { open_files?: { soft: number | "unlimited" } } };
  const limit = Number(report.userLimits?.open_files?.soft) || Number.POSITIVE_INFINITY;
  return Math.max(8, Math.floor((limit - RESERVED_DESCRIPTORS) / 2));
}

/**
 * Keeps room for the provider's next connection by closing the one least likely to matter. Refusing the newest, as
 * `maxConnections` does, would let idle connections shut the provider out.
 */
export class Connections {
  /** The connections that have not yet carried a good signature or token, oldest first. */
  private readonly strangers = new Map<string, Connection>();
  private readonly trusted = new Map<string, Connection>();
  private readonly bySocket = new WeakMap<Socket, Connection>();
  private readonly room = roomForConnections();

  watch(server: Server): void {
    server.on("connection", (socket) => {
      const peer = peerOf(socket);
      const connection = { socket, openedAt: performance.now() };
      this.strangers.set(peer, connection);
      socket.on("close", () => this.forget(peer, connection));
      const isCrowded = this.strangers.size + this.trusted.size > this.room;
      if (isCrowded || this.strangers.size > MAX_STRANGERS) this.closeOne(isCrowded, connection);
    });
  }

  /**
   * Call for a request with a good signature or token. Its connection is then not closed until it has been answered.
   */
  trust(answer: ServerResponse): void {
    const { socket } = answer.req;
    let connection = this.bySocket.get(socket);
    if (!connection) {
      const peer = peerOf(socket);
      connection = this.strangers.get(peer);
      if (!connection) return;
      this.strangers.delete(peer);
      this.trusted.set(peer, connection);
      this.bySocket.set(socket, connection);
    }
    connection.answer = answer;
  }

  private closeOne(isCrowded: boolean, newest: Connection): void {
    const [stranger] = this.strangers;
    const isStrangerNew = stranger && performance.now() - stranger[1].openedAt < NEW_FOR_MS;
    const chosen = (isCrowded && isStrangerNew && this.oldestIdle()) || stranger;
    if (!chosen || chosen[1] === newest) return;
    this.forget(...chosen);
    chosen[1].socket.destroy();
  }

  private oldestIdle(): [string, Connection] | undefined {
    for (const entry of this.trusted) if (entry[1].answer?.writableFinished) return entry;
    return undefined;
  }

  private forget(peer: string, connection: Connection): void {
    for (const group of [this.strangers, this.trusted]) if (group.get(peer) === connection) group.delete(peer);
  }
}
