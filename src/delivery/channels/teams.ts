import { SECOND } from "../../lib/clock.ts";
import type { HttpAnswer } from "../../lib/http-client.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { withRemedy } from "../../lib/no-answer.ts";
import { shorten } from "../../lib/text.ts";
import { bodyOf } from "../../messages/markup.ts";
import { channelType, type Letter, type Outcome, type Rate } from "./channel.ts";
import { posting, WEB_KEYS } from "./post.ts";

/** At most 25 in any 5 minutes, for all of one owner's flows. A URL does not name its owner, so all share the pace. */
const WORKFLOW: Rate = { burst: 10, everyMs: 20 * SECOND };
/** Each paragraph adds to the card's 28 KB, so the lines after this many share one. */
const MAX_PARAGRAPHS = 150;

/** Unlike a TextBlock, a TextRun is not read as Markdown. */
function paragraph(text: string, style: object = {}, spacing = "Small"): object {
  return { type: "RichTextBlock", spacing, inlines: [{ type: "TextRun", text, ...style }] };
}

function opening(url: string): object {
  return { color: "Accent", selectAction: { type: "Action.OpenUrl", url } };
}

/** Teams answers 202 before it has looked at the card, so the card keeps to what every client can show. */
function request({ message, instance }: Letter): { body: string } {
  const { title, lines, link, links = [], urgent } = message();
  const fitting = bodyOf(lines).split("\n");
  const texts = [...fitting.slice(0, MAX_PARAGRAPHS), fitting.slice(MAX_PARAGRAPHS).join(" · ")].filter(Boolean);
  const content = {
    type: "AdaptiveCard",
    version: "1.4",
    msteams: { width: "Full" },
    body: [
      paragraph(shorten(title, 250), { size: "Medium", weight: "Bolder", color: urgent ? "Attention" : "Default" }),
      ...texts.map((text) => paragraph(text, links.includes(text) ? opening(text) : {})),
      paragraph(instance, { size: "Small", isSubtle: true }, "Medium"),
    ],
    actions: link ? [{ type: "Action.OpenUrl", title: "Open", url: link }] : [],
  };
  const attachments = [{ contentType: "application/vnd.microsoft.card.adaptive", content }];
  return { body: JSON.stringify({ type: "message", attachments }) };
}

function read({ text }: HttpAnswer, error: string): Outcome | undefined {
  const { code } = objectOf(objectOf(parseJson(text)).error);
  if (code === "WorkflowTriggerIsNotEnabled") return { kind: "gone", error: `${error}: the workflow is turned off` };
  if (code !== "DirectApiAuthorizationRequired") return undefined;
  return { kind: "gone", error: withRemedy(`${error}: the workflow wants a login`, "let anyone trigger it") };
}

/** Through a Workflows webhook. */
export const teams = channelType({
  role: "reader",
  keys: WEB_KEYS,
  open: (settings) => ({
    ...posting(settings, { rates: [WORKFLOW], server: "Teams", gone: [401, 404], bad: [400, 413], request, read }),
    notes: new URL(settings.url).hostname.endsWith(".logic.azure.com")
      ? ["has a URL on logic.azure.com, and Microsoft has retired those: copy the new one from the workflow"]
      : [],
  }),
});
