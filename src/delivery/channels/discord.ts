import { MINUTE, SECOND } from "../../lib/clock.ts";
import type { HttpAnswer } from "../../lib/http-client.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { shorten } from "../../lib/text.ts";
import { inPieces } from "../../messages/markup.ts";
import { channelType, type Letter, ONE_A_SECOND, type Outcome, type Rate } from "./channel.ts";
import { posting, WEB_KEYS } from "./post.ts";

const RED = 0xd93025;
/** At most 30 in any minute. */
const CHANNEL: Rate = { burst: 5, everyMs: MINUTE / 25 };
/** A message holds 6,000 characters in all, and this leaves room for the title and the footer. */
const MAX_DESCRIPTIONS = 5600;
const NEEDS_THREAD = 220001;

function disarm(text: string): string {
  return text.replace(/[\\*_~`|<>[\]()#@:-]/g, "\\$&");
}

/** Discord refuses the whole message if it thinks the link malformed, as it does one with no real domain. */
function isAcceptable(link: string): boolean {
  return /^https?:\/\/([a-z\d]([a-z\d-]*[a-z\d])?\.)+[a-z][a-z\d-]+(:\d+)?\//.test(link);
}

function endpointOf(copied: string): string {
  const url = new URL(copied);
  // The URL that Discord hands out names no version, and so reaches one that states its waits in milliseconds.
  url.pathname = url.pathname.replace(/\/api(\/v\d+)?\/webhooks\//, "/api/v10/webhooks/");
  // Without this, a message that Discord drops raises no error.
  url.searchParams.set("wait", "true");
  return url.href;
}

function bodyFor({ message, instance }: Letter): string {
  const { title, lines, link, links = [], urgent } = message();
  const text = shorten(lines.join("\n"), MAX_DESCRIPTIONS, (part) => disarm(part).length);
  const [first, ...rest] = inPieces(text, 4096, (line) => (links.includes(line.trimEnd()) ? line : disarm(line)));
  const embeds = [
    // A title cannot mention anyone, and would show the backslashes.
    { title: shorten(title, 256), url: link && isAcceptable(link) ? link : undefined, description: first },
    ...rest.map((description) => ({ description })),
  ].map((embed, index) => ({
    ...embed,
    color: urgent ? RED : undefined,
    footer: index === rest.length ? { text: instance } : undefined,
  }));
  return JSON.stringify({ embeds, allowed_mentions: { parse: [] } });
}

function read({ status, text }: HttpAnswer, error: string): Outcome | undefined {
  const { code, retry_after } = objectOf(parseJson(text));
  if (code === NEEDS_THREAD) return { kind: "gone", error: `${error}: a forum channel needs ?thread_id= in the url` };
  // This figure is more exact than the header's.
  const waitMs = Number(retry_after) * SECOND;
  return status === 429 && waitMs > 0 ? { kind: "unavailable", error, waitMs } : undefined;
}

export const discord = channelType({
  role: "reader",
  keys: WEB_KEYS,
  open: (settings) =>
    posting(settings, {
      rates: [ONE_A_SECOND, CHANNEL],
      gone: [401, 404],
      bad: [400],
      request: (letter) => ({ url: endpointOf(settings.url), body: bodyFor(letter) }),
      read,
    }),
});
