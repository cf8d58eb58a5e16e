// What every page shares. Everything that goes through `html` is escaped, so the provider's text stays text.

import { hash } from "node:crypto";
import { html, raw } from "hono/html";
import { capitalised, moment } from "../../lib/text.ts";
import { STYLE } from "./style.ts";

export type Html = ReturnType<typeof html>;

const POLICY = `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; img-src data:; frame-ancestors 'none'`;

export interface HtmlPage {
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

export async function respond(
  { title, header, main, isLive }: HtmlPage,
  status = 200,
  headers = {},
): Promise<Response> {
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

// The pages that say why there is nothing to show. The main thread answers with them too, so they need no database.

function notice(title: string, body: Html, isLive = false): HtmlPage {
  return {
    title,
    header: html`<h1>listingsd</h1>`,
    main: html`<section class="wide prose"><h2>${title}</h2>${body}</section>`,
    isLive,
  };
}

/** Anyone can see this, so it gives the usual places and not this instance's own. */
export function signInPage(): HtmlPage {
  return notice(
    "Sign in to see the status",
    html`<p>Use any user name. The password is the admin token.</p>
      <p>The token is in a file beside the database, whose name ends in <code>.token</code>. On an installed service, this prints it:</p>
      <p><code>sudo cat /var/lib/listingsd/listingsd.db.token</code></p>
      <p>If <code>admin.token</code> or <code>LISTINGSD_ADMIN_TOKEN</code> is set, use that instead.</p>
      <p><a href="./">Sign in</a></p>`,
  );
}

export function refusalPage(reason: string, { isLive = false } = {}): HtmlPage {
  const sentence = capitalised(reason);
  return notice(
    "This cannot be shown",
    html`<p>${withCode(sentence)}</p><p><a href="./">Back to the status</a></p>`,
    isLive,
  );
}
