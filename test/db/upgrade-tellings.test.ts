import { readFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { DAY, HOUR, MINUTE, prepared } from "../support/harness.ts";
import { chatServer, saying } from "../support/readers.ts";
import { APP, afterTheInstall, beforeTheInstall, OPTIONS, READERS } from "./format-4-story.ts";

/** Starts on a format-4 file with tellings in every state, at half past twelve, two hours after its last use. */
async function upgraded() {
  const h = await prepared(OPTIONS);
  const [chat, app] = [await chatServer(), await recorder()];
  beforeTheInstall(h);
  const story = await afterTheInstall(h);
  const sqlite = new Sqlite(h.database);
  for (const name of ["format-4", "tellings-in-format-4"])
    sqlite.exec(readFileSync(`test/fixtures/${name}.sql`, "utf8"));
  sqlite.close();
  await h.run(2 * HOUR);
  const readers = Object.entries(READERS).map(([name, settings]) => chat.reader(name, settings));
  await h.start({ destination: [...readers, { ...APP, url: app.url }] });
  await h.reconcile();
  async function after(waitMs) {
    await h.run(waitMs);
    return chat.takeWhole();
  }
  return { h, app, after, ...story };
}

it("splits the alerts that held several shops, and each then closes by itself", async () => {
  const { h, connection, review } = await upgraded();
  const open = () => h.column("SELECT kind || ' ' || store_id FROM open_alerts ORDER BY 1");
  const posts = ["refused_posts KC-1", "refused_posts KC-2", "refused_posts KC-3"];
  expect(open()).toEqual(["bad_reviews KC-1", "broken_connections KC-1", "broken_connections KC-2", ...posts]);

  h.account.connect(h.location);
  h.account.reply(review, "Sorry.");
  await h.run(5 * MINUTE);
  expect(open()).toEqual(["broken_connections KC-2", ...posts]);
  h.account.renew(connection, h.locations[1]);
  await h.run(5 * MINUTE);
  expect(open()).toEqual(posts);
});

it("sends what was owed or waiting, each at its time, and nothing that was told", async () => {
  const { h, app, after } = await upgraded();
  const post = saying("Pies", "Harbor", "Mill", "Depot");
  const account = saying("Google", "Harbor", "Mill");
  const inAnyOrder = (...messages) =>
    expect.toSatisfy(
      (all) =>
        all.length === messages.length && messages.every((each) => all.some((text) => each.asymmetricMatch(text))),
    );
  expect(await after(5 * HOUR)).toEqual({
    down: inAnyOrder(post, saying("2075550199")),
    routine: [saying("Lovely rye")],
    reminded: [saying("Reminder", "Google", "Harbor", "Mill")],
  });
  expect(await after(DAY)).toEqual({ evening: inAnyOrder(post, saying("Cold coffee", "★☆☆☆☆")) });
  expect(await after(DAY)).toEqual({ patient: inAnyOrder(account, saying("Cold coffee", "★☆☆☆☆")) });
  expect([await after(3 * DAY), app.attempts, h.logs.filter(({ level }) => level === "error")]).toEqual([{}, [], []]);
});
