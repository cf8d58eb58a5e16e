import type { HttpAnswer } from "../../lib/http-client.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { bodyOf, fitted, inPieces, withEntities } from "../../messages/markup.ts";
import { channelType, type Letter, ONE_A_SECOND, type Outcome } from "./channel.ts";
import { posting, WEB_KEYS } from "./post.ts";

/** A message may have 50 blocks. Links after this many stay in the text. */
const MAX_LINKED_BLOCKS = 40;
const ZERO_WIDTH_SPACE = "\u200b";
const LOOK_ALIKES: Record<string, string> = { "*": "∗", "~": "∼", "`": "ˋ", _: "ˍ" };

/**
 * Mattermost and Rocket.Chat show `text` as Markdown, and act on a bare @channel. Backslashes would show in Slack's
 * notifications, so a mention, link or heading is broken invisibly, and a mark of emphasis is swapped for its like.
 */
function withoutMarkdown(text: string): string {
  return withEntities(text)
    .replace(/[@\]]/g, `$&${ZERO_WIDTH_SPACE}`)
    .replace(/^(?=[ #=|+-])/gm, ZERO_WIDTH_SPACE)
    .replace(/[*~`]|\b_+|_+\b/g, (marks) => [...marks].map((mark) => LOOK_ALIKES[mark]).join(""));
}

function plain(text: string): object {
  return { type: "plain_text", text, emoji: false };
}

function opening(link: string): string {
  return `<${withEntities(link.replaceAll("|", "%7C"))}|Open>`;
}

function markup(text: string): object {
  return { type: "mrkdwn", verbatim: true, text };
}

/** Plain text cannot hold a link, so each of a report's links ends one block and gets another. */
function sectionsOf(lines: string[], links: string[]): object[] {
  const textsOf = (run: string[]): object[] => inPieces(run.join("\n"), 3000, withEntities).map(plain);
  const texts: object[] = [];
  const run: string[] = [];
  for (const line of bodyOf(lines).split("\n")) {
    const hasRoom = texts.length < MAX_LINKED_BLOCKS;
    if (hasRoom && links.includes(line)) texts.push(...textsOf(run.splice(0)), markup(opening(line)));
    else run.push(line);
  }
  return [...texts, ...textsOf(run)].map((text) => ({ type: "section", text }));
}

/** In a block, there can be no mention and no link without the three characters that become entities. */
function request({ message, instance }: Letter): { body: string } {
  const { title, lines, link, links = [] } = message();
  const open = link && opening(link);
  const context = [open && markup(open), plain(fitted(instance, 150, withEntities))];
  const blocks = [
    { type: "header", text: plain(fitted(title, 150, withEntities)) },
    ...sectionsOf(lines, links),
    { type: "context", elements: context.filter(Boolean) },
  ];
  const disarm = (text: string): string =>
    text.replace(/.+/g, (line) => (links.includes(line) ? opening(line) : withoutMarkdown(line)));
  const text = [fitted([title, ...lines].join("\n"), 4000, disarm), open].filter(Boolean).join("\n");
  return { body: JSON.stringify({ text, mrkdwn: false, unfurl_links: false, blocks }) };
}

/** Mattermost answers 400 for a hook that has been deleted. */
function read({ text }: HttpAnswer, error: string): Outcome | undefined {
  const isDeleted = objectOf(parseJson(text)).id === "web.incoming_webhook.invalid.app_error";
  return isDeleted ? { kind: "gone", error: `${error}: the webhook does not exist` } : undefined;
}

export const slack = channelType({
  role: "reader",
  keys: WEB_KEYS,
  open: (settings) => posting(settings, { rates: [ONE_A_SECOND], gone: [403, 404, 410], bad: [400], request, read }),
});
