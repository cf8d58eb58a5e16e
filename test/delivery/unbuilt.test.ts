import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { DAY, inboxOnly, MINUTE } from "../support/harness.ts";

it("keeps a message that cannot be built, calls that a problem, and sends the others meanwhile", async () => {
  const chat = await recorder();
  const h = await inboxOnly({ destination: [{ name: "chat", type: "ntfy", url: chat.url, match: ["post.*"] }] });
  await h.run(MINUTE);
  const insert = h.db.prepare(
    "INSERT INTO changes (changed_at, type, resource_id, source, record) VALUES ('2026-03-02', 'post.created', ?, 'sweep', ?)",
  );
  insert.run("a", "null");
  insert.run("b", '{"name":"Rye"}');
  await h.restart();
  await h.run(5 * DAY);
  expect([h.column("SELECT status FROM deliveries"), await h.problems()]).toEqual([
    ["pending", "delivered"],
    ["worker_failing"],
  ]);

  h.db.exec(`UPDATE changes SET record = '{"name":"Buns"}' WHERE resource_id = 'a'`);
  await h.run(5 * MINUTE);
  expect([chat.accepted.map(({ body }) => body.message), await h.problems()]).toEqual([["Rye", "Buns"], []]);
});
