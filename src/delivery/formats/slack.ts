import { bodyOf, fitted, inPieces, withEntities } from "../markup.ts";
import { ONE_A_SECOND } from "../pacing.ts";
import { posting, WEB_KEYS } from "../post.ts";
import { format, type Letter } from "./format.ts";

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

/** In a block, there can be no mention and no link without the three characters that become entities. */
function request({ message, instance }: Letter): { body: string } {
  const { title, lines, link } = message();
  const open = link && `<${withEntities(link.replaceAll("|", "%7C"))}|Open>`;
  const context = [open && { type: "mrkdwn", verbatim: true, text: open }, plain(fitted(instance, 150, withEntities))];
  const blocks = [
    { type: "header", text: plain(fitted(title, 150, withEntities)) },
    ...inPieces(bodyOf(lines), 3000, withEntities).map((piece) => ({ type: "section", text: plain(piece) })),
    { type: "context", elements: context.filter(Boolean) },
  ];
  const text = [fitted([title, ...lines].join("\n"), 4000, withoutMarkdown), open].filter(Boolean).join("\n");
  return { body: JSON.stringify({ text, mrkdwn: false, unfurl_links: false, blocks }) };
}

export const slack = format({
  reader: "person",
  keys: WEB_KEYS,
  open: (settings) => posting(settings, { rates: [ONE_A_SECOND], gone: [403, 404, 410], bad: [400], request }),
});
