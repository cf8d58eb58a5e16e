// What a shop's reviews and profile said before. The provider does not keep this.

import { html } from "hono/html";
import type { ChangeRow } from "../../db/schema.ts";
import { objectOf, parseJson, textOf } from "../../lib/json.ts";
import { editsOf, REPLY_FIELDS } from "../../messages/edits.ts";
import { wordsOf } from "../../mirror/resources/reviews/records.ts";
import type { Address } from "./address.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { andMore, pager, rangeOf, withCount } from "./lists.ts";
import { linkToStory, pageOf, section, table, timeOf, titleOf, type View } from "./parts.ts";
import type { Range, Shop } from "./queries.ts";

const LISTS = {
  edits: { of: "reviews", heading: "Edited reviews" },
  profile: { of: "profile", heading: "Earlier values of the profile" },
} as const;

type List = keyof typeof LISTS;

function whatChanged(view: View, list: List, change: ChangeRow): Html {
  const [record, previous] = [objectOf(parseJson(change.record)), objectOf(parseJson(change.previous ?? ""))];
  const lines = editsOf(record, previous, "title", "content", ...REPLY_FIELDS).map((line) => html`<p>${line}</p>`);
  if (list === "profile") return html`${lines}`;
  const [words, before] = [wordsOf(record), wordsOf({ ...record, ...previous })];
  // A message would show only where the texts differ, and here there is room for the whole.
  if (words !== before)
    lines.push(
      html`<p class="words">Text: ${words || "none"}</p><p class="words faint">It was: ${before || "none"}</p>`,
    );
  const title = `Review by ${textOf(record.authorName) || "someone"}`;
  return html`<p>${linkToStory(view, change.resource_id, title) ?? title}</p>${lines}`;
}

function editTable(view: View, list: List, edits: ChangeRow[]): Html {
  const rows = edits.map((change) => [timeOf(view, change.changed_at), whatChanged(view, list, change)]);
  return table({ head: ["Seen", "What changed"], rows }, "None has been seen.");
}

export function editSection(view: View, shop: Shop, list: List, range: Range): Html {
  const { of, heading } = LISTS[list];
  const part = view.queries.edits(shop, of, range);
  return section(heading, editTable(view, list, part.rows), andMore(part, { page: list, shop: shop.id }));
}

export function editsPage(view: View, address: Address, shop: Shop, list: List): HtmlPage {
  const { of, heading } = LISTS[list];
  const { rows, total } = view.queries.edits(shop, of, rangeOf(address));
  const body = section(withCount(heading, total), editTable(view, list, rows), pager(address, total));
  return pageOf(view, heading, html`${titleOf(shop)}${body}`);
}
