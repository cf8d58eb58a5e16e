// Names the states of the provider's records, so that the judge can ask when the service was shown one.

/** The sets of fields that matter. An answer shows a state only if it has every field of it. */
const ASPECTS = {
  existence: ["storeId"],
  phone: ["phone"],
  google: ["googleVerificationStatus"],
  opinion: ["rating", "content", "responded"],
  reply: ["interactionStatus"],
  sync: ["syncStatus", "syncIssue"],
  link: ["site", "connectedAccountId"],
  health: ["status", "connectivityIssue"],
  publishing: ["publishDetails"],
};

export function stateOf(record, aspect: keyof typeof ASPECTS) {
  return JSON.stringify([record.id ?? record.connectedAccountId, ...ASPECTS[aspect].map((field) => record[field])]);
}

export function stateOfEvent({ event, location_id, timestamp }) {
  return `${event} ${location_id} ${timestamp}`;
}

/** The states of all the records in a REST answer, however deep they lie. */
export function statesIn(answer) {
  if (typeof answer !== "object" || answer === null) return [];
  const aspects = Object.keys(ASPECTS).filter((aspect) => ASPECTS[aspect].every((field) => field in answer));
  return [...aspects.map((aspect) => stateOf(answer, aspect)), ...Object.values(answer).flatMap(statesIn)];
}
