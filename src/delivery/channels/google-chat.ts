import type { HttpAnswer } from "../../lib/http-client.ts";
import { shorten } from "../../lib/text.ts";
import { anchor, bodyOf, fitted, withEntities } from "../../messages/markup.ts";
import { channelType, type Letter, ONE_A_SECOND, type Outcome } from "./channel.ts";
import { posting, WEB_KEYS } from "./post.ts";

/** A card, because a message's `text` is read for mentions and links and has no way to escape them. */
function request({ message, instance }: Letter): { body: string } {
  const { title, lines, link, links = [], urgent } = message();
  const heading = `<b>${fitted(title, 500, withEntities)}</b>`;
  const paragraphs = [
    urgent ? `<font color="#d93025">${heading}</font>` : heading,
    bodyOf(lines)
      .split("\n")
      .map((line) => (links.includes(line) ? anchor(line) : withEntities(line)))
      .join("<br>"),
    `<font color="#80868b">${withEntities(instance)}</font>`,
  ];
  const widgets = [
    ...paragraphs.filter(Boolean).map((text) => ({ textParagraph: { text } })),
    ...(link ? [{ buttonList: { buttons: [{ text: "Open", onClick: { openLink: { url: link } } }] } }] : []),
  ];
  const fallbackText = shorten(title, 250).replaceAll("<", "‹").replaceAll(">", "›");
  return {
    body: JSON.stringify({ fallbackText, cardsV2: [{ cardId: "message", card: { sections: [{ widgets }] } }] }),
  };
}

function read({ status, text }: HttpAnswer, error: string): Outcome | undefined {
  const isWrongKey = status === 400 && text.includes("API_KEY_INVALID");
  return isWrongKey ? { kind: "gone", error: `${error}: the key in the url is not valid` } : undefined;
}

export const googleChat = channelType({
  role: "reader",
  keys: WEB_KEYS,
  open: (settings) => posting(settings, { rates: [ONE_A_SECOND], gone: [403], bad: [400], request, read }),
});
