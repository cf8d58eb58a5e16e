import { SECOND } from "../../support/clock.ts";
import { type Format, fitted } from "./format.ts";

/** Without these three characters there can be no mention and no link. */
function disarm(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function plain(text: string, limit: number): object {
  return { type: "plain_text", text: fitted(text, limit, disarm), emoji: false };
}

export const slack: Format = {
  isChat: true,
  gone: [403, 404, 410],
  bad: [400],
  rates: () => [{ burst: 1, everyMs: SECOND }],
  post({ url }, letter) {
    const { title, lines, link } = letter.message();
    const open = link && { type: "mrkdwn", verbatim: true, text: `<${disarm(link.replaceAll("|", "%7C"))}|Open>` };
    const blocks = [
      { type: "header", text: plain(title, 150) },
      lines.length > 0 && { type: "section", text: plain(lines.join("\n"), 3000) },
      { type: "context", elements: [open, plain(letter.instance, 150)].filter(Boolean) },
    ].filter(Boolean);
    const text = fitted([title, ...lines].join("\n"), 1000, disarm);
    return { url, body: JSON.stringify({ text, mrkdwn: false, unfurl_links: false, blocks }) };
  },
};
