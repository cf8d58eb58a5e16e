// What every page shares. Everything that goes through `html` is escaped, so the provider's text stays text.
import { hash } from "node:crypto";
import { html, raw } from "hono/html";
import { moment } from "../../support/text.ts";
import { STYLE } from "./style.ts";

export type Html = ReturnType<typeof html>;

const POLICY = `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; img-src data:; frame-ancestors 'none'`;

export interface Page {
  title: string;
  header: Html;
  main: Html;
  /** Whether it reloads itself. */
  isLive: boolean;
}

/** Only for our own sentences, whose backticks mark commands and settings. */
export function withCode(text: string): (string | Html)[] {
  return text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
}

/** So that a tab which was left open does not pass for the present. */
export function drawnAt(now: string): Html {
  return html`<p class="faint drawn">As of <time datetime="${now}">${moment(now)} UTC</time></p>`;
}

export async function respond({ title, header, main, isLive }: Page, status = 200, headers = {}): Promise<Response> {
  const page = await html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  ${isLive ? html`<meta http-equiv="refresh" content="30">` : null}
  <link rel="icon" href="data:,">
  <title>${title}</title>
  <style>${raw(STYLE)}</style>
</head>
<body>
  <header>${header}</header>
  <main>${main}</main>
</body>
</html>`;
  return new Response(page.toString(), {
    status,
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": POLICY, ...headers },
  });
}
