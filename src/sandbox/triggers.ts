import * as z from "zod";
import { callAdmin } from "../admin/client.ts";
import { ALERT_NAMES, type AlertKindName } from "../alerts/kinds/index.ts";
import type { AdminConfig } from "../config/main-thread.ts";
import { alertById } from "../db/logs.ts";
import type { Verb } from "../db/schema.ts";
import type { Entry } from "../explain/entries.ts";
import { OperatorError } from "../lib/errors.ts";
import { type JsonObject, parseJson } from "../lib/json.ts";
import { CHANGE_TYPES } from "../mirror/resources/index.ts";
import { EDITORS, type EditedRecord, type Editor } from "./edits.ts";
import { until } from "./local-service.ts";
import { findLocation, locationInWords, openLocation } from "./locations.ts";
import { type Observer, type Result, summaryOf } from "./observer.ts";
import type { Account } from "./provider/account.ts";
import type { SimLocation } from "./provider/bakery.ts";
import type { Simulator } from "./provider/simulator.ts";

/** What a trigger led to. */
export interface TriggerResult {
  /** Whether the change or alert that was asked for is among the entries. */
  happened: boolean;
  entries: {
    stream: Entry["log"];
    id: number;
    type: string;
    resource_id?: string;
    summary: string;
    results: Result[];
  }[];
}

/** Edits the simulated account, and waits for the service to find that out as it would at the provider. */
export class Triggers {
  private readonly account: Account;
  private eventsSent = 0;
  private lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    { account, webhooks }: Simulator,
    private readonly observer: Observer,
    private readonly admin: AdminConfig,
    /** The locations that the sandbox began with, the default first. */
    private readonly firstLocations: SimLocation[],
  ) {
    this.account = account;
    webhooks.debounceMs = 0;
    webhooks.onSend = () => this.eventsSent++;
  }

  settled(): Promise<void> {
    return until(() => this.observer.isAtRest(this.eventsSent));
  }

  /** Triggers run one at a time, so that each reports only what it caused. */
  trigger(trigger: Trigger): Promise<TriggerResult> {
    const turn = this.lastTurn.then(() => this.run(trigger));
    this.lastTurn = turn.catch(() => {});
    return turn;
  }

  private async run(trigger: Trigger): Promise<TriggerResult> {
    const newEntries = this.observer.follow();
    await this.wakeDestinations();
    const edited = await this.edit(trigger);
    await this.settled();

    const found = await newEntries();
    const outcomes = () => this.observer.resultsFor(found);
    await until(async () =>
      (await outcomes()).flatMap(({ results }) => results).every(({ status }) => status !== "queued"),
    );
    return {
      happened: found.some(({ type, resourceId, alertIds }) =>
        trigger.alert
          ? alertIds.some((id) => alertById(this.observer.store).get({ id })?.kind === trigger.alert)
          : type === trigger.type && resourceId === edited.id,
      ),
      entries: (await outcomes()).map(({ entry, results }) => {
        const { log, id, type, resourceId } = entry;
        return { stream: log, id, type, resource_id: resourceId, summary: summaryOf(entry), results };
      }),
    };
  }

  /** An app under development is often down, so each trigger ends the pause that its failures have caused. */
  private async wakeDestinations(): Promise<void> {
    const results = this.observer.deliveries(this.observer.store.stamp()).map(({ result }) => result);
    const names = new Set(results.flatMap(({ status, destination }) => (status === "waiting" ? destination : [])));
    for (const { name } of this.observer.destinations().filter((each) => names.has(each.name)))
      await callAdmin(this.admin, `/v1/destinations/${encodeURIComponent(name)}/enable`, {});
  }

  private async edit({ editor, verb, location: name, fields, needsNewRecord }: Trigger): Promise<EditedRecord> {
    const { account } = this;
    if (verb === "created")
      return editor.create(
        account,
        editor.isPartOfLocation ? this.newLocation(name) : this.location(name),
        fields ?? {},
      );

    const location = editor.isPartOfLocation && verb === "deleted" ? this.locationToClose(name) : this.location(name);
    const record =
      (needsNewRecord ? undefined : editor.newest(account, location)) ?? editor.create(account, location, {});
    // If the record has only just been made, the mirror must see it as it was first.
    await this.settled();
    if (verb === "updated") record.update(fields);
    const family = verb === "deleted" && record.remove();
    if (family) await callAdmin(this.admin, "/v1/reconcile", { family });
    return record;
  }

  private location(name: string | undefined): SimLocation {
    const { locations } = this.account;
    const open = [...new Set([...this.firstLocations, ...locations.values()])].filter(
      (location) => locations.get(location.databaseId) === location,
    );
    const location =
      name === undefined ? (open.find(({ archived }) => !archived) ?? open[0]) : findLocation(this.account, name);
    if (location) return location;
    throw new OperatorError(
      `the sandbox has no location "${name}": choose from ${open.map(locationInWords).join(", ")}, ` +
        "or add it with `listingsd trigger location.created --location ID`",
    );
  }

  private newLocation(name: string | undefined): SimLocation {
    if (name !== undefined && findLocation(this.account, name))
      throw new OperatorError(`the sandbox has a location "${name}" already: give another, or leave out --location`);
    return openLocation(this.account, name);
  }

  /** Unless one is named, the locations that the destinations depend on are spared. */
  private locationToClose(name: string | undefined): SimLocation {
    const all = [...this.account.locations.values()];
    const spare = all.length > 1 ? all.findLast((location) => !this.firstLocations.includes(location)) : undefined;
    if (name === undefined) return spare ?? openLocation(this.account);
    const location = this.location(name);
    if (all.length > 1) return location;
    throw new OperatorError("the last location must stay: first add one with `listingsd trigger location.created`");
  }
}

export const triggerRequest = z.object({ type: z.string(), location: z.string().optional(), set: z.array(z.string()) });

interface Trigger {
  type: string;
  editor: Editor;
  verb: Verb;
  location: string | undefined;
  fields: JsonObject | undefined;
  /** The kind of alert that it is meant to open. */
  alert: AlertKindName | undefined;
  /** The newest record may have that alert open already, and would open no other. */
  needsNewRecord: boolean;
}

/** The change that opens each kind of alert. */
const ALERT_CAUSES: Record<AlertKindName, { type: string; set?: string[]; needsNewRecord?: true }> = {
  bad_reviews: { type: "review.created", set: ["rating=1"] },
  flagged_reviews: { type: "review.created", set: ["rating=5"] },
  failing_listings: { type: "listing.created", set: ["syncStatus=FAILED"] },
  broken_connections: { type: "connected_account.updated", set: ["status=CONNECTIVITY_ISSUE"], needsNewRecord: true },
  refused_posts: { type: "post.updated", set: ["status=ERROR"], needsNewRecord: true },
  removed_reviews: { type: "review.deleted" },
  profile_changes: { type: "location.updated" },
};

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

/** Checks what `trigger` was asked for, as far as that can be done without the account. `word` flags a review. */
export function triggerOf(asked: z.infer<typeof triggerRequest>, word = ""): Trigger {
  const alert = ALERT_NAMES.find((name) => name === asked.type);
  const { type, set = [], needsNewRecord = false } = alert ? ALERT_CAUSES[alert] : { type: asked.type };
  const [resource = "", verb] = type.split(".") as [string, Verb];
  const editor = EDITORS[resource];
  if (!editor || !CHANGE_TYPES.includes(type))
    throw new OperatorError(`"${type}" is no type of change or kind of alert: \`listingsd trigger\` lists them`);
  const text = alert === "flagged_reviews" ? [`content=Lovely, but for one thing: ${word.replaceAll("*", "")}.`] : [];
  const fields = [...set, ...text, ...asked.set].map((assignment) =>
    fieldIn(assignment, asked.type, verb === "deleted" ? {} : editor.fields),
  );
  return {
    type,
    editor,
    verb,
    alert,
    needsNewRecord,
    location: asked.location,
    fields: fields.length > 0 ? Object.fromEntries(fields) : undefined,
  };
}
