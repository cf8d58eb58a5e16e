import { HOUR } from "../support/clock.ts";
import type { Destination } from "./destination.ts";
import { checkedMatcher } from "./filter.ts";
import { expire } from "./queue.ts";
import { register } from "./registry.ts";
import { Sender, type SenderOptions } from "./sender.ts";

export interface Forwarder {
  stop(): Promise<void>;
}

/** Starts a sender for each destination. Throws at once if a `where` is not valid. */
export function startForwarder(destinations: Destination[], options: SenderOptions): Forwarder {
  const { store, log, spawn } = options;
  const checked = destinations.map((destination) => ({
    destination,
    matches: checkedMatcher(store.sqlite, destination),
  }));
  // Taken now, because registering may have to wait for a lock while events pile up.
  const heads = { events: store.head("events"), changes: store.head("changes") };
  let senders: Sender[] | null = null;

  spawn("destinations", () => {
    if (senders) return expire(store);
    store.write(() => register(store, destinations, heads, log));
    senders = checked.map(({ destination, matches }) => new Sender(destination, matches, options));
    // After a long stop, what is overdue gets its chance before it expires.
    return HOUR;
  });

  return {
    async stop() {
      await Promise.all((senders ?? []).map((sender) => sender.stop()));
    },
  };
}
