// What every page shares. Everything that goes through `html` is escaped, so the provider's text stays text.

import { hash } from "node:crypto";
import { html, raw } from "hono/html";
import { capitalised, counted } from "../../lib/text.ts";
import { REFUSING_WEBHOOKS } from "../../problems/catalogue.ts";
import type { ProblemText } from "../../problems/problems.ts";
import type { Status } from "../status/schema.ts";
import { STYLE } from "./style.ts";

export type Html = ReturnType<typeof html>;

/**
 * Keeps an open tab up to date. Reloading would lose the reader's place, so it replaces only the parts that have changed,
 * and marks one that it leaves alone for being in use. The time and the verdict are never left alone. A hidden tab asks for nothing.
 */
const REFRESH = `
setInterval(async () => {
  if (document.hidden) return;
  const fresh = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(20000) })
    .then(async (answer) => new DOMParser().parseFromString(await answer.text(), "text/html"))
    .catch(() => null);
  const isOurs = Boolean(fresh?.querySelector(".unreachable"));
  document.body.classList.toggle("stale", !isOurs);
  if (!isOurs) return;
  const [now, next] = [document, fresh].map((page) => [...page.querySelectorAll(".drawn, main > *")]);
  document.title = fresh.title;
  if (now.length !== next.length) return document.body.replaceWith(fresh.body);
  now.forEach((part, index) => {
    const all = (within, what) => [...within.querySelectorAll(what)];
    const links = (within) => all(within, "a, summary, button");
    const focused = links(part).find((each) => each === document.activeElement);
    all(next[index], "details").forEach((each, at) => { each.open = all(part, "details")[at]?.open; });
    part.classList.remove("held");
    if (part.isEqualNode(next[index])) return;
    const isSelected = getSelection().type === "Range" && getSelection().containsNode(part, true);
    const isTypedIn = part.querySelector("input:focus, select:focus") || all(part, "input").some((each) => each.value !== each.defaultValue);
    if ((isSelected || isTypedIn) && !part.matches(".drawn, .verdict, .notices")) return part.classList.add("held");
    part.replaceWith(next[index]);
    if (focused) links(next[index]).find((each) => each.href === focused.href)?.focus({ preventScroll: true });
  });
}, 30000);`;

const digestOf = (text: string): string => `'sha256-${hash("sha256", text, "base64")}'`;
const POLICY = `default-src 'none'; style-src ${digestOf(STYLE)}; script-src ${digestOf(REFRESH)}; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`;

export interface HtmlPage {
  title: string;
  header: Html;
  main: Html;
  /** Whether it keeps itself up to date. */
  isLive: boolean;
}

/** Only for our own sentences, whose backticks mark commands and settings. */
export function withCode(text: string): (string | Html)[] {
  return text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
}

export function problemItems(list: ProblemText[]): Html[] {
  return list.map(({ problem, remedy }) => html`<li><p>${problem}</p><p class="faint">${withCode(remedy)}</p></li>`);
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
  ${isLive ? html`<script>${raw(REFRESH)}</script>` : null}
  <link rel="icon" href="data:,">
  <title>${title}</title>
  <style>${raw(STYLE)}</style>
</head>
<body>
  <p class="unreachable" role="status">The service cannot be reached, so this page is out of date.</p>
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
      <p><a href="">Sign in</a></p>`,
  );
}

export function refusalPage(reason: string, { isLive = false } = {}): HtmlPage {
  const sentence = capitalised(reason);
  return notice(
    "This cannot be shown",
    html`<p>${withCode(sentence)}</p><p><a href="?page=shops">Back to the shops</a></p>`,
    isLive,
  );
}

/** For when the workers are down, as after a start with a fault in the settings. */
export function withoutWorkersPage({ problems, queues }: Status): HtmlPage {
  const waiting = queues.spill.size > 0 ? ` ${counted(queues.spill.size, "is", "are")} waiting.` : "";
  const works = problems.some(({ code }) => REFUSING_WEBHOOKS.includes(code))
    ? html`<p class="failed">Webhooks are being refused.</p>`
    : html`<p class="delivered">Webhooks are still received and kept, and will be dealt with once this is mended.${waiting}</p>`;
  return notice(
    "Only part of the service is running",
    html`${works}
      <p class="failed">Nothing is read from the provider, no alert or report is sent, and the shops cannot be shown.</p>
      <ul>${problemItems(problems)}</ul>`,
    true,
  );
}
