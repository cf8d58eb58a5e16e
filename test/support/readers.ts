import { expect } from "vitest";
import { recorder } from "./destination.ts";
import { backfilled, MINUTE, SECOND } from "./harness.ts";

/** One chat server for any number of readers, each with a topic of its own. */
export async function chatServer() {
  const chat = await recorder();
  return Object.assign(chat, {
    reader: (name, settings = {}) => ({ name, type: "ntfy", url: `${chat.url}/${name}`, ...settings }),
    /** Takes the messages that have come since the last call, as "reader: title". */
    take: () =>
      chat.accepted.splice(0).map(({ body }) => `${body.topic}: ${body.title.replace("Kettle & Crumb ", "")}`),
    /** The same messages whole, in a list for each reader. */
    takeWhole() {
      const messages = {};
      for (const { body } of chat.accepted.splice(0))
        messages[body.topic] = [...(messages[body.topic] ?? []), `${body.title}\n${body.message}`];
      return messages;
    },
  });
}

/** Two shops with nothing wrong, and readers by name. */
export async function withReaders(readers, options = {}) {
  const h = await backfilled(options);
  const chat = await chatServer();
  const destinationsFor = (all) => Object.entries(all).map(([name, settings]) => chat.reader(name, settings));
  await h.restart({ destination: destinationsFor(readers) });
  await h.run(SECOND);
  async function told(edit = () => {}, waitMs = 10 * SECOND) {
    await edit();
    await h.run(waitMs);
    return chat.take();
  }
  /** The same for an edit whose webhook is dropped. */
  const swept = (family, edit) =>
    told(() => {
      h.account.quietly(edit);
      return h.reconcile({ family });
    }, 3 * MINUTE);
  return { h, chat, told, swept, setReaders: (all) => h.reload({ destination: destinationsFor(all) }) };
}

/** The same, where `heard` gives each reader's messages whole, for tests that look for facts and not for wording. */
export async function withListeners(readers, options = {}) {
  const { h, chat, setReaders } = await withReaders(readers, options);
  async function heard(edit = () => {}, waitMs = 10 * SECOND) {
    await edit();
    await h.run(waitMs);
    return chat.takeWhole();
  }
  /** Makes an edit whose webhook is dropped, and has these families swept. */
  const found = (families, edit) =>
    heard(async () => {
      h.account.quietly(edit);
      for (const family of families) await h.reconcile({ family });
    }, 3 * MINUTE);
  const openAt = (kind) => h.column("SELECT store_id FROM open_alerts WHERE kind = ? ORDER BY 1", kind);
  return { h, chat, heard, found, openAt, setReaders };
}

/** Matches a message that has all of these in it, in any order. */
export function saying(...patterns) {
  return expect.stringMatching(new RegExp(patterns.map((each) => `(?=.*(${each.source ?? each}))`).join(""), "is"));
}
