import type { ChangeRow, DeliveryRow, Verb } from "../db/schema.ts";
import { type JsonObject, objectOf, textOf } from "../lib/json.ts";
import { capitalised, counted, numeral, shorten } from "../lib/text.ts";
import { wordsOf } from "../mirror/resources/reviews/records.ts";
import { stateOfAccount } from "../provider/connections.ts";
import { editsOf, figuresByName, listOf, REPLY_FIELDS } from "./edits.ts";
import { byline, type Message, message, shown, stars, words } from "./message.ts";

/** What a message needs besides the change itself. */
export interface ChangeContext {
  /** The shops that it concerns, by name. */
  places: string[];
  /** The mirror's copy of the review that this is, or answers, with its link. */
  review: JsonObject;
}

interface ChangeFacts extends ChangeContext {
  verb: Verb;
  record: JsonObject;
  previous: JsonObject;
  /** " at <shop>", " at 3 locations", or nothing. */
  at: string;
}

const MAX_PLACES = 25;
const NOUNS = new Map([
  ["review_response", ["reply", "replies"]],
  ["review_stats", ["review total", "review totals"]],
]);
const LISTING_STATUSES = new Map([
  ["synced", "live"],
  ["completed", "live"],
  ["requiring action", "waiting for you to act"],
  ["cannot submit", "cannot be submitted"],
]);

function headline(noun: string, verb: Verb): string {
  return { created: `New ${noun}`, updated: `${capitalised(noun)} changed`, deleted: `${capitalised(noun)} removed` }[
    verb
  ];
}

/** "3 new reviews", "1 listing changed". */
function countedChanges(count: number, type: string): string {
  const [resource = "", verb] = type.split(".");
  const [one, many] = NOUNS.get(resource) ?? [words(resource), `${words(resource)}s`];
  if (verb === "created") return counted(count, `new ${one}`, `new ${many}`);
  return `${counted(count, one as string, many)} ${verb === "updated" ? "changed" : "removed"}`;
}

/** " at <shop>", " at 3 locations", or nothing. */
function atPlaces(places: string[]): string {
  return places.length === 0 ? "" : ` at ${places.length > 1 ? `${places.length} locations` : places[0]}`;
}

export function listingStatus(code: unknown): string {
  return LISTING_STATUSES.get(words(code)) ?? words(code);
}

/** A title has room for only one shop, so several get a line. */
export function placesLine({ places }: { places: string[] }): string | false {
  const more = places.length > MAX_PLACES ? `; and ${places.length - MAX_PLACES} more` : "";
  return places.length > 1 && `Locations: ${places.slice(0, MAX_PLACES).join("; ")}${more}`;
}

const DESCRIBE: Record<string, (change: ChangeFacts) => Message> = {
  location({ record, previous, verb, places }) {
    const news = "archived" in previous && `Location ${record.archived ? "archived" : "reactivated"}`;
    const address = [record.street, record.city, record.phone].filter(Boolean).map(shown).join(", ");
    const lines = verb === "updated" ? editsOf(record, previous, "archived", "archivedAt") : [];
    return message(
      `${news || headline("location", verb)}: ${places[0]}`,
      lines.length > 0 ? lines : [address],
      record.bizUrl,
    );
  },
  listing({ record, previous, verb, at }) {
    const site = textOf(objectOf(record.site).name) || "Directory";

    const was = previous.syncStatus ? ` (was ${listingStatus(previous.syncStatus)})` : "";
    const told = ["syncStatus", "displayStatus", "syncIssue", "listingUrl", "actionRequired", "connectedAccountId"];
    const lines = [
      `Status: ${listingStatus(record.syncStatus)}${was}`,
      record.syncIssue ?? (record.actionRequired && record.displayStatus),
      "connectedAccountId" in previous &&
        `It ${record.connectedAccountId ? "has been" : "is no longer"} linked to an account.`,
      ...editsOf(record, previous, ...told),
    ];
    return message(headline(`${site} listing`, verb) + at, lines, record.listingUrl);
  },
  review({ record, previous, verb, at, review }) {
    const fields = Object.keys(previous);
    const isAnswer = record.responded && fields.length > 0 && fields.every((field) => REPLY_FIELDS.includes(field));
    const edits = isAnswer ? [] : editsOf(record, previous, "title", "content", "rating");
    const was = "rating" in previous ? ` (was ${stars(previous.rating)})` : "";
    const isReworded = "content" in previous || "title" in previous;
    // The edits come before the text, which is the part that may be cut.
    const lines = [reviewLine(record) + was, ...edits, isReworded && "The text now reads:", wordsOf(record)];
    const title = isAnswer ? "Review answered" : headline("review", verb);
    return message(title + at, lines, verb !== "deleted" && review.permalink);
  },
  review_response({ record, previous, verb, at, review }) {
    const lines = [
      `In answer to: ${reviewLine(review)}`,
      ...editsOf(record, previous, "content", "editedResponse"),
      record.content,
    ];
    return message(headline("reply", verb) + at, lines, review.permalink);
  },
  post(change) {
    const { record, previous, verb, at } = change;
    const isPublished = "status" in previous && record.status === "SUCCESS";
    const told = ["publishDetails", "postLinks", "message", "locationIds", ...(isPublished ? ["status"] : [])];
    const lines = [
      record.name,
      placesLine(change),
      ...editsOf(record, previous, ...told),
      listOf(record.message)[0]?.message,
    ];
    return message(
      (isPublished ? "Post published" : headline("post", verb)) + at,
      lines,
      listOf(record.postLinks)[0]?.link,
    );
  },
  connected_account(change) {
    const { record, previous, verb, at } = change;
    const { site, severity, state } = stateOfAccount(record, verb === "deleted");
    const isConnectedAnew =
      severity === 0 && /^connected$/i.test(String(record.status)) && (verb === "created" || "status" in previous);
    const lines = [state, ...editsOf(record, previous, "status", "connectivityIssue"), placesLine(change)];
    return message(`${site} account ${isConnectedAnew ? "connected" : "changed"}${at}`, lines);
  },
  review_stats({ record, previous, verb, at }) {
    const figures = [...figuresByName(record.stats)].map(([name, value]) => `${name}: ${value}`);
    return message(headline("review totals", verb) + at, verb === "updated" ? editsOf(record, previous) : figures);
  },
};

export function reviewLine({ rating, authorName, source }: JsonObject): string {
  return `${stars(rating)}${byline(authorName, source)}`;
}

export function describeChange(change: ChangeRow, setting: ChangeContext): Message {
  const [resource, verb] = change.type.split(".") as [string, Verb];
  const [record, previous] = [JSON.parse(change.record), JSON.parse(change.previous ?? "{}")];
  const at = atPlaces(setting.places);
  if (record.forgotten === true && "forgotten" in previous) {
    const title = `${resource === "review" ? "Review" : "Reply"} erased${at}`;
    return message(title, ["Its author and text are no longer kept, on request."]);
  }
  const facts = { ...setting, verb, record, previous, at };
  return DESCRIBE[resource]?.(facts) ?? message(headline(words(resource), verb) + at, editsOf(record, previous));
}

export const SUMMARY_EXAMPLES = 10;

/** Counts by type, then a line for each example. */
export function describeSummary(deliveries: Pick<DeliveryRow, "stream" | "type">[], examples: Message[]): Message {
  const counts = new Map<string, number>();
  for (const { type } of deliveries) counts.set(type, (counts.get(type) ?? 0) + 1);
  const areEvents = deliveries[0]?.stream === "events";
  return message(`${numeral(deliveries.length)} routine updates`, [
    "Alerts are not among them: those come in messages of their own.",
    ...[...counts].map(([type, count]) =>
      areEvents ? `${numeral(count)} × ${shorten(words(type), 60)}` : countedChanges(count, type),
    ),
    `The first ${examples.length}:`,
    ...examples.map(({ title, lines }) => shorten([title, ...lines].join(" · "), 200)),
  ]);
}
