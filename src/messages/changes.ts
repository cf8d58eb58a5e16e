import type { ChangeRow, Verb } from "../db/schema.ts";
import { type JsonObject, objectOf, textOf } from "../lib/json.ts";
import { counted } from "../lib/text.ts";
import { editsOf, figuresByName, listOf, REPLY_FIELDS } from "./edits.ts";
import { byline, DASHBOARD, type Message, message, sentence, shown, stars, words } from "./message.ts";

/** What a message needs besides the change itself. */
export interface ChangeContext {
  /** The shops that it concerns, by name. */
  places: string[];
  /** The mirror's copy of the review that this is, or answers, with its link. */
  review: JsonObject;
  isAlert: boolean;
}

interface ChangeFacts extends ChangeContext {
  verb: Verb;
  record: JsonObject;
  previous: JsonObject;
  /** " at <shop>", " at 3 locations", or nothing. */
  at: string;
}

const MAX_PLACES = 25;
const RECONNECT = "Reconnect the account in the Listings dashboard.";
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
const ACCOUNT_STATES = new Map([
  ["expired", "must sign in again, as its sign-in has expired"],
  ["credentials invalidated", "must sign in again, as its sign-in is no longer accepted"],
  ["connected locations issue", "cannot reach some of its locations"],
  ["connectivity issue", "has a connection problem"],
  ["connection issue", "has a connection problem"],
  ["disconnected", "is disconnected"],
  ["not connected", "is disconnected"],
  ["match in progress", "is being matched to its locations"],
  ["connected", "is connected"],
]);

function headline(noun: string, verb: Verb): string {
  return { created: `New ${noun}`, updated: `${sentence(noun)} changed`, deleted: `${sentence(noun)} removed` }[verb];
}

/** "3 new reviews", "1 listing changed". */
export function countedChanges(count: number, type: string): string {
  const [resource = "", verb] = type.split(".");
  const [one, many] = NOUNS.get(resource) ?? [words(resource), `${words(resource)}s`];
  if (verb === "created") return counted(count, `new ${one}`, `new ${many}`);
  return `${counted(count, one as string, many)} ${verb === "updated" ? "changed" : "removed"}`;
}

/** A title has room for only one shop, so several get a line. */
function placesLine({ places }: ChangeFacts): string | false {
  const more = places.length > MAX_PLACES ? `; and ${places.length - MAX_PLACES} more` : "";
  return places.length > 1 && `Locations: ${places.slice(0, MAX_PLACES).join("; ")}${more}`;
}

const DESCRIBE: Record<string, (story: ChangeFacts) => Message> = {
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
  listing({ record, previous, verb, at, isAlert }) {
    const site = textOf(objectOf(record.site).name) || "Directory";
    if (isAlert && previous.connectedAccountId && !record.connectedAccountId) {
      const lines = ["The listing is no longer linked to an account.", record.syncIssue, RECONNECT];
      return message(`${site} disconnected${at}`, lines, DASHBOARD, true);
    }
    const status = (code: unknown): string => LISTING_STATUSES.get(words(code)) ?? words(code);
    const was = previous.syncStatus ? ` (was ${status(previous.syncStatus)})` : "";
    const told = ["syncStatus", "displayStatus", "syncIssue", "listingUrl", "actionRequired", "connectedAccountId"];
    const lines = [
      `Status: ${status(record.syncStatus)}${was}`,
      record.syncIssue ?? (record.actionRequired && record.displayStatus),
      "connectedAccountId" in previous && "It has been linked to an account.",
      ...editsOf(record, previous, ...told),
    ];
    return isAlert
      ? message(
          `${site} listing needs attention${at}`,
          [...lines, "Fix it in the Listings dashboard."],
          DASHBOARD,
          true,
        )
      : message(headline(`${site} listing`, verb) + at, lines, record.listingUrl);
  },
  review({ record, previous, verb, at, review, isAlert }) {
    const fields = Object.keys(previous);
    const isAnswer = record.responded && fields.length > 0 && fields.every((field) => REPLY_FIELDS.includes(field));
    const edits = isAnswer ? [] : editsOf(record, previous, "content", "rating");
    const was = "rating" in previous ? ` (was ${stars(previous.rating)})` : "";
    // The edits come before the text, which is the part that may be cut.
    const lines = [reviewLine(record) + was, ...edits, "content" in previous && "The text now reads:", record.content];
    const link = verb !== "deleted" && (review.permalink ?? (isAlert && DASHBOARD));
    const alarm = isAlert && (verb === "created" ? "New bad review" : "Review lowered");
    return message((alarm || (isAnswer ? "Review answered" : headline("review", verb))) + at, lines, link, isAlert);
  },
  review_response({ record, previous, verb, at, review }) {
    const hasFailed = verb !== "deleted" && words(record.interactionStatus ?? record.responseStatus) === "failed";
    const lines = [
      `In answer to: ${reviewLine(review)}`,
      ...(hasFailed
        ? ["The site did not take this reply. Send it again:"]
        : editsOf(record, previous, "content", "editedResponse")),
      record.content,
    ];
    const link = review.permalink ?? (hasFailed && DASHBOARD);
    return message((hasFailed ? "Reply not published" : headline("reply", verb)) + at, lines, link, hasFailed);
  },
  post(story) {
    const { record, previous, verb, at } = story;
    const refusals = listOf(record.publishDetails).flatMap(({ site, submissionError }) =>
      submissionError && verb !== "deleted" ? `${sentence(words(site))} refused it: ${shown(submissionError)}` : [],
    );
    const isRefused = refusals.length > 0;
    const isPublished = "status" in previous && record.status === "SUCCESS";
    const title = isRefused ? "Post refused" : isPublished ? "Post published" : headline("post", verb);
    const told = ["publishDetails", "postLinks", "message", ...(isRefused || isPublished ? ["status"] : [])];
    const lines = [record.name, ...refusals, placesLine(story), ...editsOf(record, previous, ...told)];
    const link = isRefused ? DASHBOARD : listOf(record.postLinks)[0]?.link;
    return message(title + at, [...lines, listOf(record.message)[0]?.message], link, isRefused);
  },
  connected_account(story) {
    const { record, previous, verb, at, isAlert } = story;
    const platform = sentence(words(record.connectedAccountType).replace(/ ?account$/, ""));
    const issue = textOf(record.connectivityIssue) || objectOf(record.connectivityIssue).issue;
    const code = verb === "deleted" ? "disconnected" : words(issue || record.status);
    const state = ACCOUNT_STATES.get(code) ?? `reports "${code}"`;
    const isConnectedAnew = code === "connected" && (verb === "created" || "status" in previous);
    const news = isAlert ? "needs reconnecting" : isConnectedAnew ? "connected" : "changed";
    const lines = [
      `${textOf(record.email) ? `The account ${record.email}` : "The account"} ${state}.`,
      ...editsOf(record, previous, "status", "connectivityIssue"),
      isAlert && RECONNECT,
      placesLine(story),
    ];
    return message(`${platform} account ${news}${at}`, lines, isAlert && DASHBOARD, isAlert);
  },
  review_stats({ record, previous, verb, at }) {
    const figures = [...figuresByName(record.stats)].map(([name, value]) => `${name}: ${value}`);
    return message(headline("review totals", verb) + at, verb === "updated" ? editsOf(record, previous) : figures);
  },
};

function reviewLine({ rating, authorName, source }: JsonObject): string {
  return `${stars(rating)}${byline(authorName, source)}`;
}

export function describeChange(change: ChangeRow, setting: ChangeContext): Message {
  const [resource, verb] = change.type.split(".") as [string, Verb];
  const [record, previous] = [JSON.parse(change.record), JSON.parse(change.previous ?? "{}")];
  const { places } = setting;
  const at = places.length === 0 ? "" : ` at ${places.length > 1 ? `${places.length} locations` : places[0]}`;
  if (record.forgotten === true && "forgotten" in previous) {
    const title = `${resource === "review" ? "Review" : "Reply"} erased${at}`;
    return message(title, ["Its author and text are no longer kept, on request."]);
  }
  const story = { ...setting, verb, record, previous, at };
  return DESCRIBE[resource]?.(story) ?? message(headline(words(resource), verb) + at, editsOf(record, previous));
}
