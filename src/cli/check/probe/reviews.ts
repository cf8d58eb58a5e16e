import { type JsonObject, objectOf, textOf } from "../../../lib/json.ts";
import {
  changedFields,
  judgeDescending,
  judgeEach,
  judgeFailure,
  judgeFields,
  type Page,
  pageOf,
  recordsIn,
  timeOf,
} from "./answers.ts";
import { CONFIRMED, differs, type Tell, unclear, type Verdict } from "./assumptions.ts";
import type { Reader, Reading } from "./reader.ts";
import type { Rollup } from "./rollup.ts";

/** A well-formed UUID that no review has. */
const UNKNOWN_ID = "00000000-0000-4000-8000-000000000000";
const SAMPLE_SIZE = 10;

const isAnswered = ({ responded, responseCount, totalResponses }: JsonObject): boolean =>
  responded === true || Number(responseCount ?? totalResponses) > 0;
const hasReplies = ({ responses }: JsonObject): boolean => recordsIn(responses).length > 0;
const reviewsIn = ({ data }: Reading): JsonObject[] => recordsIn(objectOf(data).interactions);

function readById(reader: Reader, ids?: unknown[]): Promise<Reading> {
  return reader.read("/reviewDetails", "interactionDetails", { interactionIds: ids && JSON.stringify(ids) });
}

/** Leaves out the ids, which is the one refusal that the provider documents. */
export async function probeRefusal(reader: Reader, tell: Tell): Promise<void> {
  const { failure } = await readById(reader);
  if (!failure) tell("refusal", unclear("it was not refused"));
  else tell("refusal", failure.status === 400 ? CONFIRMED : judgeFailure(failure));
}

export function judgeContents({ nodes }: Page, tell: Tell): void {
  const rated = nodes.filter(({ rating }) => rating !== null && rating !== undefined);
  tell(
    "ratings",
    judgeEach(rated, ({ rating }) => Number(rating) >= 1 && Number(rating) <= 5),
  );
  const typed = nodes.filter(({ type }) => textOf(type));
  tell(
    "only_reviews",
    judgeEach(typed, ({ type }) => textOf(type)?.toLowerCase() === "review"),
  );
}

/** Reads on from the first review, so that the page overlaps the first page. Null if it cannot. */
export async function probeCursor({ newest, read }: Rollup, tell: Tell): Promise<Page | null> {
  const [[after], [, second]] = [newest.cursors, newest.nodes];
  if (!second) return null;
  const reading = after ? await read({ after }) : null;
  if (!reading || reading.failure) {
    tell("cursor", reading?.failure ? judgeFailure(reading.failure) : differs("an edge has no cursor"));
    return null;
  }
  const page = pageOf(reading.data);
  tell("cursor", page.nodes[0]?.id === second.id ? CONFIRMED : differs("the next page starts elsewhere"));
  tell("steady_fields", judgeFields(changedFields(newest.nodes, page.nodes)));
  return page;
}

function judgeReplyOrder(listed: JsonObject[], detailed: JsonObject[], hasAnswered: boolean): Verdict {
  const answered = listed.filter(isAnswered);
  if (!listed.slice(0, answered.length).every(isAnswered) || (hasAnswered && answered.length === 0)) {
    return differs("unanswered reviews come before answered ones");
  }
  const repliesTo = (review: JsonObject) => recordsIn(detailed.find(({ id }) => id === review.id)?.responses);
  return judgeDescending(answered.map((review) => Math.max(...repliesTo(review).map(timeOf))));
}

/** `restless` names the fields that differ between any two reads, and so say nothing about the two endpoints. */
export async function probeReplies(reader: Reader, rollup: Rollup, restless: string[], tell: Tell): Promise<void> {
  const { nodes: newest } = rollup.newest;
  if (newest.length === 0) return;
  const { data, failure } = await rollup.read({}, "LAST_RESPONDED");
  const listed = failure ? newest : pageOf(data).nodes;
  const answered = listed.filter(isAnswered);
  const sample = (answered.length > 0 ? answered : newest).slice(0, SAMPLE_SIZE);
  const byId = await readById(
    reader,
    sample.map(({ id }) => id),
  );
  const detailed = reviewsIn(byId);

  tell("last_responded", failure ? judgeFailure(failure) : judgeReplyOrder(listed, detailed, newest.some(isAnswered)));
  if (answered.length === 0) tell("unnested_replies", unclear("no answered review was found"));
  else tell("unnested_replies", answered.some(hasReplies) ? differs("they are nested") : CONFIRMED);
  if (byId.failure) return tell("replies_by_id", judgeFailure(byId.failure));
  const answeredById = detailed.filter((review) => answered.some(({ id }) => id === review.id));
  tell("replies_by_id", judgeEach(answeredById, hasReplies));
  const changed = changedFields(sample, detailed);
  tell("review_fields", judgeFields(changed?.filter((field) => !restless.includes(field)) ?? null));

  const withUnknown = await readById(reader, [sample[0]?.id, UNKNOWN_ID]);
  const count = reviewsIn(withUnknown).length;
  if (withUnknown.failure) tell("unknown_id", judgeFailure(withUnknown.failure));
  else tell("unknown_id", count === 1 ? CONFIRMED : differs(`${count} entries came back for one known id`));
}
