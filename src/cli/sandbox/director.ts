import type { AdminConfig } from "../../config/receiving.ts";
import type { Account } from "../../simulator/account.ts";
import type { SimLocation } from "../../simulator/bakery.ts";
import { SECOND, sleep } from "../../support/clock.ts";
import { OperatorError } from "../../support/errors.ts";
import { WORLD } from "../../support/outbound.ts";
import { callAdmin } from "../admin-client.ts";
import type { Stage } from "../stage.ts";
import type { Subject } from "./edits.ts";
import type { Entry, Ledger, Result } from "./ledger.ts";
import type { Order } from "./order.ts";
import { findShop, openShop, shopInWords } from "./shops.ts";

const PATIENCE_MS = 20 * SECOND;
const POLL_MS = 50;

/** What a trigger led to. */
export interface Aftermath {
  /** Whether the change that was asked for is among the entries. */
  happened: boolean;
  entries: (Entry & { results: Result[] })[];
}

async function until(holds: () => boolean): Promise<void> {
  const deadline = WORLD.clock.monotonic() + PATIENCE_MS;
  while (!holds() && WORLD.clock.monotonic() < deadline) await sleep(WORLD.clock, POLL_MS);
}

/** Edits the simulated account, and waits for the service to find that out as it would at the provider. */
export class Director {
  private readonly account: Account;
  private eventsSent = 0;
  private lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    stage: Stage,
    private readonly ledger: Ledger,
    private readonly admin: AdminConfig,
    /** The locations that the sandbox began with, the default first. */
    private readonly shops: SimLocation[],
  ) {
    this.account = stage.simulator.account;
    stage.simulator.webhooks.debounceMs = 0;
    stage.simulator.webhooks.onFate = () => this.eventsSent++;
  }

  settled(): Promise<void> {
    return until(() => this.ledger.isAtRest(this.eventsSent));
  }

  /** Triggers take turns, so that each reports only its own doing. */
  trigger(order: Order): Promise<Aftermath> {
    const turn = this.lastTurn.then(() => this.carryOut(order));
    this.lastTurn = turn.catch(() => {});
    return turn;
  }

  private async carryOut(order: Order): Promise<Aftermath> {
    const { ledger } = this;
    const before = ledger.heads();
    await this.wakeDestinations();
    const { id } = await this.edit(order);
    await this.settled();

    const found = ledger.entriesAfter(before);
    await until(() => found.every((entry) => ledger.resultsOf(entry).every(({ status }) => status !== "queued")));
    return {
      happened: found.some(({ type, resource_id }) => type === order.type && resource_id === id),
      entries: found.map((entry) => ({ ...entry, results: ledger.resultsOf(entry) })),
    };
  }

  /** An app under development is often down, and should not have to wait out the pause that this earned it. */
  private async wakeDestinations(): Promise<void> {
    const results = this.ledger.deliveries().map((delivery) => this.ledger.resultOf(delivery));
    const names = new Set(results.flatMap(({ status, destination }) => (status === "waiting" ? destination : [])));
    for (const name of names) await callAdmin(this.admin, `/v1/destinations/${encodeURIComponent(name)}/enable`, {});
  }

  private async edit({ edits, verb, location, fields }: Order): Promise<Subject> {
    const { account } = this;
    if (verb === "created")
      return edits.create(account, edits.isPartOfShop ? this.newShop(location) : this.shop(location), fields ?? {});

    const shop = edits.isPartOfShop && verb === "deleted" ? this.shopToClose(location) : this.shop(location);
    const subject = edits.newest(account, shop) ?? edits.create(account, shop, {});
    // If the record has only just been made, the mirror must see it as it was first.
    await this.settled();
    if (verb === "updated") subject.update(fields);
    const family = verb === "deleted" && subject.remove();
    if (family) await callAdmin(this.admin, "/v1/reconcile", { family });
    return subject;
  }

  private shop(name: string | undefined): SimLocation {
    const { locations } = this.account;
    const open = [...new Set([...this.shops, ...locations.values()])].filter(
      (shop) => locations.get(shop.databaseId) === shop,
    );
    const shop =
      name === undefined ? (open.find(({ archived }) => !archived) ?? open[0]) : findShop(this.account, name);
    if (shop) return shop;
    throw new OperatorError(
      `the sandbox has no location "${name}": choose from ${open.map(shopInWords).join(", ")}, ` +
        "or add it with `listingsd trigger location.created --location ID`",
    );
  }

  private newShop(name: string | undefined): SimLocation {
    if (name !== undefined && findShop(this.account, name))
      throw new OperatorError(`the sandbox has a location "${name}" already: give another, or leave out --location`);
    return openShop(this.account, name);
  }

  /** Unless one is named, the locations that the destinations depend on are spared. */
  private shopToClose(name: string | undefined): SimLocation {
    const all = [...this.account.locations.values()];
    const spare = all.length > 1 ? all.findLast((shop) => !this.shops.includes(shop)) : undefined;
    if (name === undefined) return spare ?? openShop(this.account);
    const shop = this.shop(name);
    if (all.length > 1) return shop;
    throw new OperatorError("the last location must stay: first add one with `listingsd trigger location.created`");
  }
}
