// What a run put to the test. A rule that no message of the run depended on has not been tried, whatever the judge says.

import { DAY, HOUR } from "./calendar.ts";
import { KINDS } from "./draw.ts";
import {
  dismissalsOf,
  hasRecovered,
  historyOf,
  isAbout,
  isAsBadAs,
  knownBy,
  mayBeNews,
  mustBeDismissed,
  mustBeOpen,
} from "./knowledge.ts";
import { mailboxOf } from "./messages.ts";
import { mustBeBehind } from "./silence.ts";
import { FILTERS, isMailed, rowsFor, termsAt } from "./terms.ts";

const isToldAgain = ({ item, earlier }) => !item.isReminder && earlier.some(isAbout(item));
const isWorse = ({ troubles }) => troubles.length > 1 && !isAsBadAs(troubles[0], troubles.at(-1));

function wasRefusedAt({ seen, reader, item, items }, commands) {
  const isRefused = ({ of, from, to, refusal }) =>
    [reader.name, "mail"].includes(of) &&
    commands.includes(refusal?.command) &&
    items.some(
      (each) => isAbout(item)(each) && each.status !== 200 && each.at >= from && each.at < Math.min(to, item.at),
    );
  return isMailed(reader) && seen.outages.some(isRefused);
}

/** Each is true of a message that shows the rule at work. */
const RULES = {
  ...Object.fromEntries(KINDS.map((kind) => [kind, ({ item }) => item.kind === kind])),
  flagged_reviews: ({ item }) => item.kind === "flagged_reviews",
  "a review that is bad and flagged": ({ item, row }) => item.isUnsure && row,
  "a review that gained a word": ({ item, troubles }) => item.word && troubles.at(-1)?.contrast,
  "a bad review of three or four stars": ({ item }) =>
    item.kind === "bad_reviews" && !item.isUnsure && !item.saysClosed && item.stars > 2,
  "a review that new rules found": ({ item, troubles }) => item.isHistory && troubles[0]?.isFoundByRules,
  "a reminder that a dismissal stopped": ({ seen, item, row }) =>
    !item.isReminder && row?.remind_after && mustBeDismissed(seen, item, item.at + row.remind_after * HOUR),
  "a reminder or only_after that a reopening resumed": ({ seen, item, row }) =>
    (item.isReminder || row?.only_after) &&
    dismissalsOf(seen, item, item.at).some(({ reopenedAt }) => reopenedAt <= item.at),
  "a routine change": ({ item, troubles }) => item.kind === "routine" && troubles.length > 0,
  "a review that got worse": (sent) => sent.item.kind === "bad_reviews" && isToldAgain(sent) && isWorse(sent),
  "a break that got worse": (sent) => sent.item.subject === "connection" && isToldAgain(sent) && isWorse(sent),
  "new words after an answer": ({ troubles }) => troubles.at(-1)?.badness[2] === 1,
  "a trouble that came back no worse": ({ seen, item }) =>
    historyOf(seen, item).some(
      (each) => knownBy(seen, each, each.endedAt) < each.endedAt && !mayBeNews(seen, each, seen.endedAt),
    ),
  "an alert that closed before it was told": ({ item, troubles }) =>
    item.saysClosed && troubles.every(({ endedAt }) => endedAt < item.at),
  "an alert that outlasted its delivery": ({ seen, reader, item, troubles, earlier }) =>
    seen.outages.some(({ of, to }) => of === reader.name && to <= item.at && to - troubles[0]?.at > 4 * DAY) &&
    !item.isReminder &&
    !item.isHistory &&
    !earlier.some(isAbout(item)),
  "an alert that is open in the end": ({ seen, troubles }) =>
    troubles.some((each) => mustBeOpen(seen, each, seen.endedAt)),
  "one message for several shops": ({ seen, item }) =>
    item.kind === "refused_posts" &&
    !item.isList &&
    item.namedShops.length > 1 &&
    !hasRecovered(seen, 0, item.at) &&
    !item.isReminder,
  "a list": ({ item }) => item.isList,
  "a list of history": ({ item }) => item.isHistory,
  "a reminder": ({ item }) => item.isReminder,
  only_after: ({ row }) => row?.only_after,
  "a worsening under only_after": (sent) =>
    sent.row?.only_after &&
    isToldAgain(sent) &&
    isWorse(sent) &&
    !sent.item.isHistory &&
    !hasRecovered(sent.seen, 0, sent.item.at),
  hours: ({ terms }) => terms.hours,
  locations: ({ row }) => row?.locations,
  "an alert that match or where leaves out": ({ seen, reader, terms, item }) =>
    reader.type !== "http" &&
    reader.terms.every((each) => each.terms.filter || each.from > item.at) &&
    seen.troubles.some(
      (each) =>
        mustBeOpen(seen, each, item.at) &&
        rowsFor(seen, reader, terms, each).length > 0 &&
        !FILTERS[terms.filter].may(each),
    ),
  "several rows for a person": ({ terms }) => terms.rows.length > 1,
  "a second address": ({ reader }) => reader.sharesWith,
  "shops that share a name": ({ item }) => item.text.includes("Kettle ("),
  "an app": ({ reader }) => reader.type === "http",
  "a reader that was added": ({ seen, reader }) => reader.terms[0].from > seen.startedAt,
  "a kill": ({ seen, item }) => seen.kills.some((at) => at < item.at),
  "a restore": ({ seen, item }) => seen.recoveries.some(({ at, table }) => !table && at < item.at),
  "a salvage": ({ seen, item }) => seen.recoveries.some(({ at, table }) => table && at < item.at),
  "a report": ({ reports }) => reports.length > 0,
  "a message that gives the age of its data": ({ seen, item }) => item.givesAge && mustBeBehind(seen, item),
  "a refused key": ({ problems }) => problems.some(({ isOfKey }) => isOfKey),
  "a bad review that no reader takes": ({ item }) => item.saysUntaken,
  "a mail that was refused before RCPT": (sent) => wasRefusedAt(sent, ["CONN", "AUTH PLAIN", "MAIL FROM"]),
  "a mail that was refused at RCPT": (sent) => wasRefusedAt(sent, ["RCPT TO"]),
  "a mail that was refused at DATA": (sent) => wasRefusedAt(sent, ["DATA"]),
};

export const RULE_NAMES = Object.keys(RULES);

export function rulesReachedIn(seen) {
  const sent = [...seen.readers.values()].flatMap((reader) => {
    const { items, reports, problems } = mailboxOf(reader, seen);
    const taken = items.filter(({ status, shop }) => status === 200 && shop);
    return taken.map((item, index) => {
      const terms = termsAt(reader, item.at);
      const [row] = rowsFor(seen, reader, terms, item);
      const troubles = historyOf(seen, item, item.at);
      return { seen, reader, item, earlier: taken.slice(0, index), terms, row, troubles, items, reports, problems };
    });
  });
  return RULE_NAMES.filter((name) => sent.some(RULES[name]));
}
