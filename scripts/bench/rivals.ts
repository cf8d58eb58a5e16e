// The receivers that listingsd is compared with, on the same HTTP stack. Usage: rivals.ts KIND PORT SECRET
import { type HttpBindings, serve } from "@hono/node-server";
import Sqlite from "better-sqlite3";
import { Hono } from "hono";
import { SIGNATURE_HEADER, signatureFault } from "../../src/provider/signature.ts";
import { BodyReader } from "../../src/receiver/body.ts";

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

const app = new Hono<{ Bindings: HttpBindings }>().post("/webhooks", async (c) => {
  const { incoming } = c.env;
  const body = await bodies.read(incoming);
  if (typeof body === "string") return c.body(null, 400);
  if (signatureFault(secret, body, incoming.headers[SIGNATURE_HEADER] as string)) return c.body(null, 401);
  store?.(body);
  return c.text("ok\n");
});
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(port) });
