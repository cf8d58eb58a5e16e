import { DAY, SECOND } from "../../lib/clock.ts";
import type { HttpAnswer } from "../../lib/http-client.ts";
import { objectOf, parseJson, textOf } from "../../lib/json.ts";
import { withRemedy } from "../../lib/no-answer.ts";
import { shorten } from "../../lib/text.ts";
import { MAX_BODY_LENGTH } from "../../messages/markup.ts";
import { channelType, type Outcome, quoted, type Rate } from "./channel.ts";
import { posting, WEB_KEYS } from "./post.ts";

const ANY_SERVER: Rate = { burst: 60, everyMs: 5 * SECOND };
/** At most 250 in any day. */
const PUBLIC_SERVER: Rate = { burst: 50, everyMs: DAY / 200 };

const TOPIC = /^[-\w]{1,64}$/;

/** What ntfy calls each field in a header or in the query string. */
const SPELLINGS = {
  title: ["x-title", "title", "t"],
  priority: ["x-priority", "priority", "prio", "p"],
  tags: ["x-tags", "tags", "tag", "ta"],
  click: ["x-click", "click"],
};

/** A topic's URL is its server's with the topic on the end. */
function splitTopic(topicUrl: string): { server: URL; topic: string } {
  const server = new URL(topicUrl);
  const segments = server.pathname.split("/").filter(Boolean);
  const topic = segments.pop() ?? "";
  server.pathname = segments.map((segment) => `${segment}/`).join("");
  return { server, topic };
}

/** A wrong login, or a wrong header of the owner's, fails every message alike, and so must cost none. */
function read(
  { status, text }: HttpAnswer,
  brief: string,
  server: URL,
  headers: Record<string, string>,
): Outcome | undefined {
  const given = [...Object.values(headers), ...server.searchParams.values(), server.password];
  const secrets = given.flatMap((each) => each.split(" ")).filter((word) => word.length > 3);
  const cause = quoted(textOf(objectOf(parseJson(text)).error) ?? "", secrets);
  const error = cause ? `${brief}: ${cause}` : brief;
  if (status === 401 || status === 403)
    return {
      kind: "unavailable",
      error: withRemedy(error, "give it a token or login that may write to the topic"),
      waitMs: null,
    };
  if (status !== 400) return undefined;
  const hasOptions = [...Object.keys(headers), ...server.searchParams.keys()].some((name) => !/^auth/.test(name));
  return hasOptions
    ? { kind: "failed", error: withRemedy(error, "check its headers, and what follows ? in url") }
    : { kind: "bad", error };
}

export const ntfy = channelType({
  role: "reader",
  keys: {
    ...WEB_KEYS,
    url: WEB_KEYS.url.refine(
      (url) => !URL.canParse(url) || TOPIC.test(splitTopic(url).topic),
      "must end with the ntfy topic, which is up to 64 letters, digits, - and _",
    ),
  },
  open(settings) {
    const { server, topic } = splitTopic(settings.url);
    // A field in the body would override the owner's header, so it is left out where they gave one.
    const unlessGiven = <Value>(field: keyof typeof SPELLINGS, ours: Value): Value | undefined =>
      SPELLINGS[field].some((name) => name in settings.headers || server.searchParams.has(name)) ? undefined : ours;
    return posting(settings, {
      rates: server.hostname === "ntfy.sh" ? [ANY_SERVER, PUBLIC_SERVER] : [ANY_SERVER],
      // ntfy counts what each address sends, whatever the topic.
      server: server.origin,
      gone: [],
      bad: [413],
      read: (answer, error) => read(answer, error, server, settings.headers),
      reserved: ["x-message", "message", "m"],
      // As JSON, because a title in a header cannot hold an emoji. A message may be 4,096 bytes, and its JSON twice that.
      request({ message, instance }) {
        const { title, lines, link, urgent } = message();
        const ourTitle = unlessGiven("title", shorten(title, 250, Buffer.byteLength));
        const text = (ourTitle && lines.length > 0 ? lines : [title, ...lines]).join("\n");
        const body = {
          topic,
          title: ourTitle,
          message: shorten(text, MAX_BODY_LENGTH, Buffer.byteLength),
          priority: unlessGiven("priority", urgent ? 4 : 3),
          tags: unlessGiven("tags", [instance]),
          click: unlessGiven("click", link ?? undefined),
        };
        return { url: server.href, body: JSON.stringify(body) };
      },
    });
  },
});
