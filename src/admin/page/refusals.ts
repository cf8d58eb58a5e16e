// The pages that say why there is nothing to show. The main thread answers with them too, so they need no database.

import { html } from "hono/html";
import { capitalised } from "../../support/text.ts";
import { type Html, type Page, withCode } from "./frame.ts";

function notice(title: string, body: Html, isLive = false): Page {
  return {
    title,
    header: html`<h1>listingsd</h1>`,
    main: html`<section class="wide prose"><h2>${title}</h2>${body}</section>`,
    isLive,
  };
}

/** Anyone can see this, so it gives the usual places and not this instance's own. */
export function signInPage(): Page {
  return notice(
    "Sign in to see the status",
    html`<p>Use any user name. The password is the admin token.</p>
      <p>The token is in a file beside the database, whose name ends in <code>.token</code>. On an installed service, this prints it:</p>
      <p><code>sudo cat /var/lib/listingsd/listingsd.db.token</code></p>
      <p>If <code>admin.token</code> or <code>LISTINGSD_ADMIN_TOKEN</code> is set, use that instead.</p>
      <p><a href="./">Sign in</a></p>`,
  );
}

export function refusalPage(reason: string, { isLive = false } = {}): Page {
  const sentence = capitalised(reason);
  return notice(
    "This cannot be shown",
    html`<p>${withCode(sentence)}</p><p><a href="./">Back to the status</a></p>`,
    isLive,
  );
}
