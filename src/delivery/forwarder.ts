import type { Held } from "../config.ts";
import { HOUR } from "../support/clock.ts";
import type { Destination } from "./destination.ts";
import { expire } from "./queue.ts";
import { register } from "./registry.ts";
import { Sender, type SenderOptions } from "./sender.ts";

/** Keeps a sender running for each destination. */
export class Forwarder {
  private senders: Sender[] | null = null;

  constructor(
    destinations: Destination[],
    private readonly heldBySettings: Held[],
    options: SenderOptions,
  ) {
    const { store, log, spawn } = options;
    // Taken now, because registering may have to wait for a lock while events pile up.
    const heads = { events: store.head("events"), changes: store.head("changes") };
    const heldNames = heldBySettings.map(({ name }) => name);
    for (const { fault } of heldBySettings) log.error(`${fault}. It is held until that is mended`);

    spawn("destinations", () => {
      if (this.senders) return heldNames.includes(null) ? HOUR : expire(store, heldNames as string[]);
      store.write(() => register(options, destinations, heldNames, heads));
      this.senders = destinations.map((destination) => new Sender(destination, options));
      // After a long stop, what is overdue gets its chance before it expires.
      return HOUR;
    });
  }

  /** The destinations whose settings or `where` are at fault. */
  held(): Held[] {
    const byWhere = (this.senders ?? []).flatMap(({ destination: { name }, whereFault: fault }) =>
      fault ? ({ list: "destination", name, fault } as const) : [],
    );
    return [...this.heldBySettings, ...byWhere];
  }

  async stop(): Promise<void> {
    await Promise.all((this.senders ?? []).map((sender) => sender.stop()));
  }
}
