import type { Held } from "../config.ts";
import { HOUR } from "../support/clock.ts";
import type { Destination } from "./destination.ts";
import { expire } from "./queue.ts";
import { headsOf, register } from "./registry.ts";
import { Router } from "./router.ts";
import { Sender, type SenderOptions } from "./sender.ts";

/** Keeps the router running, and a sender for each destination. */
export class Forwarder {
  private router: Router | null = null;
  private senders: Sender[] = [];

  constructor(
    destinations: Destination[],
    private readonly heldBySettings: Held[],
    options: SenderOptions,
  ) {
    const { store, log, spawn } = options;
    // Taken now, because registering may have to wait for a lock while events pile up.
    const heads = headsOf(store);
    const heldNames = heldBySettings.map(({ name }) => name);
    for (const { fault } of heldBySettings) log.error(`${fault}. It is held until that is mended`);

    spawn("destinations", () => {
      if (this.router) return heldNames.includes(null) ? HOUR : expire(store, heldNames as string[]);
      store.write(() => register(options, destinations, heldNames, heads));
      const router = new Router(destinations, options);
      this.router = router;
      this.senders = destinations.map((destination) => new Sender(destination, router, options));
      // After a long stop, what is overdue gets its chance before it expires.
      return HOUR;
    });
  }

  /** The destinations whose settings or `where` are at fault. */
  held(): Held[] {
    const byWhere = [...(this.router?.whereFaults ?? [])].map(
      ([name, fault]): Held => ({ list: "destination", name, fault }),
    );
    return [...this.heldBySettings, ...byWhere];
  }

  async stop(): Promise<void> {
    await Promise.all(this.senders.map((sender) => sender.stop()));
  }
}
