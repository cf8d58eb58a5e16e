import type { FaultyEntry } from "../config/config.ts";
import { HOUR } from "../lib/clock.ts";
import { type Problem, warning } from "../problems/problems.ts";
import { type Destination, ignoredSettings } from "./destination.ts";
import type { Pace } from "./outcomes.ts";
import { expire } from "./queue.ts";
import { type RegistryOptions, register, streamHeads } from "./registry.ts";
import { Resender } from "./resender.ts";
import { Router } from "./router.ts";
import { Sender, type SenderOptions } from "./sender.ts";

/** Keeps the router running, and a sender for each destination. */
export class Forwarder {
  /** Null until the destinations have been registered. */
  resender: Resender | null = null;

  private router: Router | null = null;
  private senders: Sender[] = [];

  constructor(
    destinations: Destination[],
    private readonly heldBySettings: FaultyEntry[],
    options: SenderOptions & RegistryOptions,
  ) {
    const { store, log, spawn } = options;
    // Taken now, because registering may have to wait for a lock while events pile up.
    const heads = streamHeads(store);
    const heldNames = heldBySettings.map(({ name }) => name);
    for (const { fault } of heldBySettings) log.error(`${fault}. It is held until that is mended`);

    spawn("destinations", () => {
      if (this.router) return heldNames.includes(null) ? HOUR : expire(store, heldNames as string[]);
      store.write(() => register(options, destinations, heldNames, heads));
      const router = new Router(destinations, options);
      this.router = router;
      this.resender = new Resender(destinations, options);
      const paceByServer = new Map<string, Pace>();
      this.senders = destinations.map((destination) => new Sender(destination, router, paceByServer, options));
      // After a long stop, what is overdue gets its chance before it expires.
      return HOUR;
    });
  }

  /** The destinations whose settings or `where` are at fault. */
  faults(): FaultyEntry[] {
    const faults = new Map([...(this.router?.whereFaults ?? []), ...(this.resender?.whereFaults ?? [])]);
    const byWhere = [...faults].map(([name, fault]): FaultyEntry => ({ list: "destination", name, fault }));
    return [...this.heldBySettings, ...byWhere];
  }

  *warnings(): Generator<Problem> {
    for (const { destination, shortfall } of this.senders) {
      const about = `destination "${destination.name}"`;
      for (const ignored of ignoredSettings(destination))
        yield warning("setting_ignored", `In ${about}, ${ignored}.`, "Remove it, and run `listingsd reload`.");
      if (shortfall)
        yield warning(
          "recipient_refused",
          `The last message to ${about} did not reach everyone: ${shortfall}.`,
          "Correct or remove that address, and run `listingsd reload`.",
        );
    }
  }

  async stop(): Promise<void> {
    await Promise.all(this.senders.map((sender) => sender.stop()));
  }
}
