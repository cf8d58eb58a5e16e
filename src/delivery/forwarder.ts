import { HOUR } from "../lib/clock.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import { type Destination, ignoredSettings, takesAlerts, takesKind } from "./destination.ts";
import { register, streamHeads } from "./registry.ts";
import { Resender } from "./routing/resender.ts";
import { Router } from "./routing/router.ts";
import type { Line } from "./sending/line.ts";
import { expire } from "./sending/queue.ts";
import { Sender, type SenderOptions } from "./sending/sender.ts";
import { uncoveredShops, unknownLocations, withEveryShop } from "./shops.ts";
import { type DestinationStatus, deliveryProblems, destinationStatuses, duringOutage } from "./status.ts";
import { Teller } from "./telling/teller.ts";

/** Keeps the router running, and a sender for each destination. */
export class Forwarder {
  /** Null until the destinations have been registered. */
  resender: Resender | null = null;

  teller: Teller | null = null;

  /** With a sheet, they are told of a bad review that no reader takes. */
  private readonly standIns: Destination[];
  private router: Router | null = null;
  private senders: Sender[] = [];

  constructor(
    readonly destinations: Destination[],
    private readonly heldBySettings: FaultyEntry[],
    private readonly options: Omit<SenderOptions, "destinations"> & {
      stuckIn: string | null;
      hasMirror: boolean;
      hasSheet: boolean;
    },
  ) {
    const { store, log, spawn } = options;
    this.standIns = options.hasSheet ? withEveryShop(destinations).filter(takesAlerts) : [];
    // Taken now, because registering may have to wait for a lock while events pile up.
    const heads = streamHeads(store);
    const heldNames = heldBySettings.map(({ name }) => name);
    for (const { fault } of heldBySettings) log.error(`${fault}. It is held until that is mended`);

    options.problems.watch(() => this.problems());
    spawn("destinations", () => {
      if (this.router) return heldNames.includes(null) ? HOUR : expire(store, heldNames as string[]);
      store.write(() => register({ ...options, standIns: this.standIns }, destinations, heldNames, heads));
      const router = new Router(destinations, options);
      this.router = router;
      this.resender = new Resender(destinations, options);
      this.teller = new Teller(destinations, { ...options, standIns: this.standIns });
      const lines = new Map<string, Line>();
      this.senders = destinations.map(
        (destination) => new Sender(destination, router, lines, { ...options, destinations }),
      );
      // After a long stop, what is overdue gets its chance before it expires.
      return HOUR;
    });
  }

  /** The destinations whose settings or `where` are at fault. */
  faults(): FaultyEntry[] {
    const faults = new Map([this.router, this.resender, this.teller].flatMap((part) => [...(part?.whereFaults ?? [])]));
    const byWhere = [...faults].map(([name, fault]): FaultyEntry => ({ name, fault }));
    return [...this.heldBySettings, ...byWhere];
  }

  statuses(): DestinationStatus[] {
    const lines = this.failingLines();
    const now = this.options.store.now();
    return this.ownStatuses().map((status) => duringOutage(status, lines.get(status.name)?.outage, now) ?? status);
  }

  /** What each destination's own attempts have shown, whatever the state of its server. */
  private ownStatuses(): DestinationStatus[] {
    return destinationStatuses(this.options.store, this.destinations, this.faults());
  }

  /** By the name of each destination that stands in one. */
  private failingLines(): Map<string, Line> {
    return new Map(
      this.senders.filter(({ line }) => line.outage).map(({ destination, line }) => [destination.name, line]),
    );
  }

  private *problems(): Generator<Problem> {
    const { store, hasMirror, hasSheet } = this.options;
    for (const { name, fault } of this.faults()) yield problem("destination_held", name, fault);
    yield* deliveryProblems(store, this.ownStatuses(), this.failingLines());
    for (const { sentence } of unknownLocations(store, this.destinations)) yield warning("unknown_location", sentence);
    // While someone is held, whose shops they have is not known.
    const uncovered = hasSheet && this.heldBySettings.length === 0 ? uncoveredShops(store, this.destinations) : [];
    if (uncovered.length > 0) yield warning("location_uncovered", uncovered);
    for (const destination of this.destinations) {
      const { name, stream } = destination;
      for (const sentence of ignoredSettings(destination)) yield warning("setting_ignored", name, sentence);
      const hearsEvents =
        takesAlerts(destination) && takesKind(destination, "broken_connections") && !destination.where;
      if (stream === "changes" && !hasMirror)
        yield warning("destination_needs_key", name, hearsEvents ? "only broken connections" : "nothing");
    }
  }

  /** Whether a message to a person is on its way. */
  get isTelling(): boolean {
    return this.senders.some((sender) => sender.isTelling);
  }

  async stop(readerGraceMs?: number): Promise<void> {
    await Promise.all(this.senders.map((sender) => sender.stop(readerGraceMs)));
  }
}
