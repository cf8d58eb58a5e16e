// The front page: whether the service is well, what is open, and how each shop is doing.

import { html } from "hono/html";
import { counted } from "../../lib/text.ts";
import type { Status } from "../status/schema.ts";
import { dismissedSection, openSection } from "./alerts.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { pageOf, type View } from "./parts.ts";
import { ratingSection } from "./ratings.ts";
import { shopSection } from "./shops.ts";

function serviceLine({ problems, warnings, behind_since }: Status): Html {
  const [first] = [...problems, ...warnings];
  const style = problems.length > 0 ? "bad" : first || behind_since ? "warn" : "good";
  const verdict =
    problems.length > 0
      ? `The service has ${counted(problems.length, "problem")}.`
      : `The service is ${behind_since ? "behind with its reads" : "working"}${first ? `, with ${counted(warnings.length, "warning")}` : ""}.`;
  return html`<section class="wide verdict ${style}">
    <p><strong>${verdict}</strong> ${first?.problem} ${first && html`<a href="?page=service">What to do</a>`}</p>
  </section>`;
}

export async function businessOf(view: View, whenNoShops: string): Promise<Html> {
  const open = view.queries.troubles();
  return html`${openSection(view, open)}${dismissedSection(view)}${await ratingSection(view)}${await shopSection(view, {}, open, whenNoShops)}`;
}

/** `business` is null if damage kept it from being read. */
export function frontPage(view: View, status: Status, business: Html | null): HtmlPage {
  const title = status.ok ? "the shops" : counted(status.problems.length, "problem");
  return pageOf(view, title, html`${serviceLine(status)}${business}`, { current: "front" });
}
