import * as z from "zod";
import { callAdmin } from "../admin/client.ts";
import type { AdminConfig } from "../config/main-thread.ts";
import type { Verb } from "../db/schema.ts";
import { SECOND, sleep } from "../lib/clock.ts";
import { OperatorError } from "../lib/errors.ts";
import { WORLD } from "../lib/http-client.ts";
import { type JsonObject, parseJson } from "../lib/json.ts";
import { CHANGE_TYPES } from "../mirror/resources/index.ts";
import { EDITORS, type EditedRecord, type Editor } from "./edits.ts";
import type { LocalService } from "./local-service.ts";
import { findLocation, locationInWords, openLocation } from "./locations.ts";
import type { Entry, Observer, Result } from "./observer.ts";
import type { Account } from "./provider/account.ts";
import type { SimLocation } from "./provider/bakery.ts";

const PATIENCE_MS = 20 * SECOND;
const POLL_MS = 50;

/** What a trigger led to. */
export interface TriggerResult {
  /** Whether the change that was asked for is among the entries. */
  happened: boolean;
  entries: (Entry & { results: Result[] })[];
}

async function until(holds: () => boolean): Promise<void> {
  const deadline = WORLD.clock.monotonic() + PATIENCE_MS;
  while (!holds() && WORLD.clock.monotonic() < deadline) await sleep(WORLD.clock, POLL_MS);
}

/** Edits the simulated account, and waits for the service to find that out as it would at the provider. */
export class Triggers {
  private readonly account: Account;
  private eventsSent = 0;
  private lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    stage: LocalService,
    private readonly ledger: Observer,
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
  trigger(order: Trigger): Promise<TriggerResult> {
    const turn = this.lastTurn.then(() => this.carryOut(order));
    this.lastTurn = turn.catch(() => {});
    return turn;
  }

  private async carryOut(order: Trigger): Promise<TriggerResult> {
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

  private async edit({ edits, verb, location, fields }: Trigger): Promise<EditedRecord> {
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
      name === undefined ? (open.find(({ archived }) => !archived) ?? open[0]) : findLocation(this.account, name);
    if (shop) return shop;
    throw new OperatorError(
      `the sandbox has no location "${name}": choose from ${open.map(locationInWords).join(", ")}, ` +
        "or add it with `listingsd trigger location.created --location ID`",
    );
  }

  private newShop(name: string | undefined): SimLocation {
    if (name !== undefined && findLocation(this.account, name))
      throw new OperatorError(`the sandbox has a location "${name}" already: give another, or leave out --location`);
    return openLocation(this.account, name);
  }

  /** Unless one is named, the locations that the destinations depend on are spared. */
  private shopToClose(name: string | undefined): SimLocation {
    const all = [...this.account.locations.values()];
    const spare = all.length > 1 ? all.findLast((shop) => !this.shops.includes(shop)) : undefined;
    if (name === undefined) return spare ?? openLocation(this.account);
    const shop = this.shop(name);
    if (all.length > 1) return shop;
    throw new OperatorError("the last location must stay: first add one with `listingsd trigger location.created`");
  }
}

// What `trigger` was asked for, checked as far as it can be without the account.

export const triggerRequest = z.object({ type: z.string(), location: z.string().optional(), set: z.array(z.string()) });

interface Trigger {
  type: string;
  edits: Editor;
  verb: Verb;
  location: string | undefined;
  fields: JsonObject | undefined;
}

const RULES: Record<string, [z.ZodType, string]> = {
  rating: [z.int().min(1).max(5).nullable(), "a whole number from 1 to 5, or null"],
  date: [z.union([z.iso.datetime({ offset: true }), z.iso.date()]), "a time such as 2026-07-15T09:00:00Z"],
  number: [z.number().nullable(), "a number"],
  boolean: [z.boolean().nullable(), "true or false"],
  list: [z.array(z.unknown()).nullable(), "a JSON list"],
};

/** Text needs no quotes, so a value is read by the type that its field has. */
function valueFor(field: string, example: unknown, text: string): unknown {
  const isText = typeof example === "string" || (example === null && !text.startsWith("{"));
  const json = isText && text !== "null" ? text : parseJson(text);
  const kind = Array.isArray(example) ? "list" : typeof example;
  const [rule, wanted] = RULES[field] ?? RULES[kind] ?? [z.json(), "text or valid JSON"];
  if (!rule.safeParse(json).success) throw new OperatorError(`${field} cannot be "${text}": give ${wanted}`);
  return json;
}

function fieldIn(assignment: string, type: string, fields: JsonObject): [string, unknown] {
  const [, field, text = ""] = /^([^=]+)=(.*)$/s.exec(assignment) ?? [];
  if (field === undefined) throw new OperatorError(`--set ${assignment} is not FIELD=VALUE: write it as rating=1`);
  if (Object.hasOwn(fields, field)) return [field, valueFor(field, fields[field], text)];
  const choices = Object.keys(fields).join(", ");
  throw new OperatorError(
    `${type} has no field "${field}" to set: ${choices ? `choose from ${choices}` : "leave out --set"}`,
  );
}

export function triggerOf({ type, location, set }: z.infer<typeof triggerRequest>): Trigger {
  const [resource = "", verb] = type.split(".") as [string, Verb];
  const edits = EDITORS[resource];
  if (!edits || !CHANGE_TYPES.includes(type))
    throw new OperatorError(`"${type}" is no type of change: \`listingsd trigger\` lists them`);
  const fields = set.map((assignment) => fieldIn(assignment, type, verb === "deleted" ? {} : edits.fields));
  return { type, edits, verb, location, fields: fields.length > 0 ? Object.fromEntries(fields) : undefined };
}
