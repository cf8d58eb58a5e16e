import { SECOND } from "../../support/clock.ts";
import { type Format, fitted } from "./format.ts";

const RED = 0xd93025;

function disarm(text: string): string {
  return text.replace(/[\\*_~`|<>[\]()#@:-]/g, "\\$&");
}

export const discord: Format = {
  isChat: true,
  gone: [404],
  bad: [400],
  // Discord states its limit only in a 429, which is obeyed. This pace is to avoid earning one.
  rates: () => [{ burst: 1, everyMs: SECOND }],
  post(destination, letter) {
    const { title, lines, link, urgent } = letter.message();
    const embed = {
      title: fitted(title, 256, disarm),
      description: fitted(lines.join("\n"), 4096, disarm) || undefined,
      url: link ?? undefined,
      color: urgent ? RED : undefined,
      footer: { text: letter.instance },
    };
    const url = new URL(destination.url);
    // Without this, a message that Discord drops raises no error.
    url.searchParams.set("wait", "true");
    return { url: url.href, body: JSON.stringify({ embeds: [embed], allowed_mentions: { parse: [] } }) };
  },
};
