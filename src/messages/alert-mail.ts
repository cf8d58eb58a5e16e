// An alert as a mail. Its subject and preview are enough to act on from a phone's lock screen.

import { isOpen } from "../alerts/alert-log.ts";
import { recordIn } from "../alerts/kind.ts";
import { changeById } from "../db/logs.ts";
import type { Thread } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { textOf } from "../lib/json.ts";
import { wordsOf } from "../mirror/resources/reviews/records.ts";
import { lastChangeOf } from "./alert-kinds.ts";
import { type AlertItem, type AlertParts, ageInWords, endingInWords, leadOf, partsOf, titled } from "./alerts.ts";
import { type Block, type Message, message, oneLine, sentences } from "./message.ts";

const LONGEST_GIST = 70;
const LONGEST_NAME = 30;

/** The end of a subject. It is never stored, so erasing a review leaves no copy of it. */
function saidBy({ quote, author }: Pick<AlertParts, "quote" | "author">): string {
  const [words, name] = [oneLine(quote, LONGEST_GIST), oneLine(author, LONGEST_NAME)];
  return (words && `: "${words}"`) + (name && ` (${name})`);
}

/** Gmail keeps a mail in a thread only if it has the first one's subject, so this quotes the review as it then was. */
function saidThen(store: Store, { changeId }: Thread, parts: AlertParts): string {
  const change = changeId === undefined ? undefined : changeById(store).get({ id: changeId });
  return saidBy(change ? { quote: wordsOf(recordIn(change)), author: recordIn(change).authorName } : parts);
}

/** `earlier` is the mail that this one follows. `thread` is what a later one needs in order to follow this. */
export function alertAsMail(
  store: Store,
  item: AlertItem,
  timezone: string,
  earlier: Thread | undefined,
): { message: Message; thread: Omit<Thread, "id"> } {
  const alert = leadOf(item);
  const parts = partsOf(store, item, timezone);
  const { title, headline, lines, when, whyNow, link, linkText } = parts;
  const quote = textOf(parts.quote)?.trim();
  const ending = endingInWords(alert);
  const age = ageInWords(store, alert, parts);

  const label = item.isReminder ? "Reminder" : item.isWorse ? "Got worse" : item.othersTold && age;
  // With nothing else to tell two alerts apart, their times do.
  const gist = oneLine(parts.gist, LONGEST_GIST) || (!quote && when);
  const what = sentences(label, titled(parts.subject ?? headline, item.alerts, store)).join(": ");
  const subject = sentences(what, gist).join(": ");
  const blocks: Block[] = [
    { paragraphs: sentences(...lines) },
    ...(quote ? [{ quote }] : []),
    { paragraphs: sentences(when, whyNow, ending, item.remark) },
  ];
  return {
    message: {
      ...message(title, [], link, isOpen(alert)),
      ...(linkText && { linkText }),
      subject: earlier?.subject ? earlier.subject + saidThen(store, earlier, parts) : subject + saidBy(parts),
      heading: item.isWorse ? `${label}: ${title}` : item.othersTold ? what : title,
      preview: sentences(label, item.isReminder && age, ending, lines[0], quote || lines[1]).join(" · "),
      blocks,
    },
    thread: { subject, changeId: alert.resource === "review" ? lastChangeOf(store, alert) : undefined },
  };
}
