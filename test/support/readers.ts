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
