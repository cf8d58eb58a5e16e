import { DAY, SECOND } from "../../support/clock.ts";
import { shorten } from "../../support/text.ts";
import type { Format, Rate } from "./format.ts";

const ANY_SERVER: Rate = { burst: 60, everyMs: 5 * SECOND };
/** At most 250 in any day. */
const PUBLIC_SERVER: Rate = { burst: 50, everyMs: DAY / 200 };

/** The two limits below leave the whole JSON body inside ntfy's 4,096 bytes. */
const jsonBytes = (text: string): number => Buffer.byteLength(JSON.stringify(text)) - 2;

/** A topic's URL is its server's with the topic on the end. */
export function splitTopic(topicUrl: string): { server: string; topic: string } {
  const url = new URL(topicUrl);
  const segments = url.pathname.split("/").filter(Boolean);
  const topic = segments.pop() ?? "";
  url.pathname = segments.map((segment) => `${segment}/`).join("");
  return { server: url.href, topic };
}

export const ntfy: Format = {
  isChat: true,
  gone: [],
  bad: [400, 413],
  rates: (url) => (new URL(url).hostname === "ntfy.sh" ? [ANY_SERVER, PUBLIC_SERVER] : [ANY_SERVER]),
  // As JSON, because a title in a header cannot hold an emoji.
  post({ url }, letter) {
    const { title, lines, link, urgent } = letter.message();
    const { server, topic } = splitTopic(url);
    const body = {
      topic,
      title: shorten(title, 250, jsonBytes),
      message: shorten(lines.join("\n") || title, 2800, jsonBytes),
      priority: urgent ? 4 : 3,
      tags: [letter.instance],
      click: link ?? undefined,
    };
    return { url: server, body: JSON.stringify(body) };
  },
};
