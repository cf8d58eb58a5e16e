// The receivers that listingsd is compared with, on bare node:http. Usage: rivals.ts KIND PORT SECRET

import { createServer } from "node:http";
import Sqlite from "better-sqlite3";
import { BodyReader } from "../../src/inbox/public-port.ts";
import { SIGNATURE_HEADER, signatureFault } from "../../src/provider/signature.ts";

const [kind, port, secret = ""] = process.argv.slice(2);
const bodies = new BodyReader();

function openTable(): (body: Buffer) => void {
  const sqlite = new Sqlite("events.db");
  sqlite.pragma("journal_mode = WAL");
  sqlite.pragma("synchronous = FULL");
  sqlite.exec("CREATE TABLE events (id INTEGER PRIMARY KEY, received_at TEXT, type TEXT, body TEXT)");
  const insert = sqlite.prepare("INSERT INTO events (received_at, type, body) VALUES (?, ?, ?)");
  return (body) => insert.run(new Date().toISOString(), JSON.parse(body.toString()).event, body.toString());
}
const store = kind === "hand-written" ? openTable() : undefined;

createServer((request, response) =>
  bodies.read(request, (body) => {
    const isGood =
      typeof body !== "string" && !signatureFault(secret, body, request.headers[SIGNATURE_HEADER] as string);
    if (isGood) store?.(body);
    response.statusCode = isGood ? 200 : 401;
    response.end("ok\n");
  }),
).listen(Number(port), "127.0.0.1");
