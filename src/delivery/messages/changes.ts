import type { Stats } from "../../resources/review-stats.ts";
import type { ChangeRow, Verb } from "../../store/schema.ts";
import { type JsonObject, objectOf, textOf } from "../../support/json.ts";
import { contrasted, type Message, message, sentence, shown, stars, words } from "./message.ts";

interface Facts {
  verb: Verb;
  record: JsonObject;
  previous: JsonObject;
  /** The location's name. */
  place: string;
  /** The mirror's copy of the review that this is, or answers, with its link. */
  review: JsonObject;
}

const BLOCKED = ["REQUIRING_ACTION", "FAILED", "CANNOT_SUBMIT"];

/** One line for each field that changed, saying what from. */
function edits({ record, previous }: Facts): string[] {
  return Object.entries(previous).map(([field, before]) => {
    const edit =
      field === "rating" ? contrasted(stars(before), stars(record.rating)) : contrasted(before, record[field]);
    return `${sentence(words(field))}: ${edit}`;
  });
}

function headline(noun: string, { verb, place }: Facts): string {
  return { created: `New ${noun}`, updated: `${sentence(noun)} changed`, deleted: `${sentence(noun)} removed` }[
    verb
  ].concat(place ? ` at ${place}` : "");
}

function byline(review: JsonObject): string {
  return `${stars(review.rating)} by ${review.authorName ?? "someone"} on ${review.source ?? "an unknown site"}`;
}

function figuresOf(record: JsonObject): Map<string, unknown> {
  return new Map(((record as Partial<Stats>).stats ?? []).map(({ name, value }) => [name, value]));
}

const DESCRIBE: Record<string, (facts: Facts) => Message> = {
  location(facts) {
    const { record, previous, verb } = facts;
    const noun = "archived" in previous ? `Location ${record.archived ? "archived" : "reactivated"}` : null;
    const address = [record.street, record.city, record.phone].filter(Boolean).map(shown).join(", ");
    const title = `${noun ?? headline("location", { ...facts, place: "" })}: ${record.name ?? facts.place}`;
    return message(title, verb === "updated" ? edits(facts) : [address], record.bizUrl);
  },
  listing(facts) {
    const { record, verb } = facts;
    const isBlocked = BLOCKED.includes(String(record.syncStatus).toUpperCase()) || record.actionRequired === true;
    const status = `Status: ${record.displayStatus ?? words(record.syncStatus)}`;
    const title = headline(`${objectOf(record.site).name ?? "directory"} listing`, facts);
    return message(
      title,
      [status, record.syncIssue, ...edits(facts)],
      record.listingUrl,
      isBlocked && verb !== "deleted",
    );
  },
  review(facts) {
    const { record, verb } = facts;
    const isBad = typeof record.rating === "number" && record.rating <= 2 && verb !== "deleted" && !record.responded;
    // The edits come before the text, which is the part that may be cut.
    return message(
      headline("review", facts),
      [byline(record), ...edits(facts), record.content],
      facts.review.permalink,
      isBad,
    );
  },
  review_response(facts) {
    const { record, review } = facts;
    const lines = [`In answer to ${byline(review)}`, ...edits(facts), record.content];
    return message(headline("reply", facts), lines, review.permalink, words(record.interactionStatus) === "failed");
  },
  post(facts) {
    const { record } = facts;
    const listed = (field: string): JsonObject[] => [record[field]].flat().map(objectOf);
    const errors = listed("publishDetails").flatMap(({ site, submissionError }) =>
      submissionError ? `${sentence(words(site))} refused it: ${shown(submissionError)}` : [],
    );
    const lines = [`${record.name ?? "Untitled"} (${words(record.status)})`, ...errors, ...edits(facts)];
    const link = listed("postLinks")[0]?.link;
    return message(headline("post", facts), [...lines, listed("message")[0]?.message], link, errors.length > 0);
  },
  connected_account(facts) {
    const { record } = facts;
    const issue = textOf(record.connectivityIssue) ?? objectOf(record.connectivityIssue).issue;
    const isBroken = Boolean(issue) || record.status === "DISCONNECTED";
    const lines = [
      `${record.email ?? "The account"} is ${words(record.status)}${issue ? ` (${words(issue)})` : ""}`,
      ...edits(facts),
      isBroken && "Reconnect it in the Listings dashboard.",
    ];
    return message(headline(`connected ${words(record.connectedAccountType)}`, facts), lines, null, isBroken);
  },
  review_stats(facts) {
    const before = figuresOf(facts.previous);
    const lines = [...figuresOf(facts.record)].map(([name, value]) => {
      const from = before.has(name) && before.get(name) !== value ? `${shown(before.get(name))} → ` : "";
      return `${sentence(words(name))}: ${from}${shown(value)}`;
    });
    return message(headline("review figures", facts), lines);
  },
};

export function describeChange(change: ChangeRow, place: string, review: JsonObject): Message {
  const [resource, verb] = change.type.split(".") as [string, Verb];
  const [record, previous] = [JSON.parse(change.record), JSON.parse(change.previous ?? "{}")];
  if (record.forgotten === true && "forgotten" in previous) {
    const title = `${resource === "review" ? "Review" : "Reply"} erased${place && ` at ${place}`}`;
    return message(title, ["Its author and text are no longer kept, on request."]);
  }
  const facts = { verb, record, previous, place, review };
  return DESCRIBE[resource]?.(facts) ?? message(headline(words(resource), facts), edits(facts));
}
