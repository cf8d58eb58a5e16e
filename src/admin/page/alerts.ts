// What is open, worst first, and who was told of it.

import { html } from "hono/html";
import { byKind } from "../../alerts/kinds/index.ts";
import type { OpenAlert } from "../../alerts/open.ts";
import { fatesAtTakers } from "../../explain/alert-fates.ts";
import type { Sources } from "../../explain/entries.ts";
import { someNames } from "../../explain/schema.ts";
import { type FateWithReason, HAS_LEFT } from "../../explain/verdicts.ts";
import { textOf } from "../../lib/json.ts";
import { shorten } from "../../lib/text.ts";
import { placeOf, reviewFor } from "../../messages/lookups.ts";
import type { Html } from "./frame.ts";
import { linkToShop, linkToStory, remark, table, timeOf, type View } from "./parts.ts";

const QUOTED_LENGTH = 140;

/** By kind, as in a list that a reader is sent, and then the newest first. */
export function worstFirst(a: OpenAlert, b: OpenAlert): number {
  return byKind(a, b) || b.id - a.id;
}

const OUTCOMES = { delivered: "", waiting: "Not yet: ", failed: "Failed: " };

/** Only the names. When and why are in the alert's story. */
function whoWasTold(all: FateWithReason[]): Html[] {
  const fates = all.filter(({ reason }) => reason !== HAS_LEFT);
  const lines = Object.entries(OUTCOMES).flatMap(([outcome, label]) => {
    const names = fates.filter((fate) => fate.outcome === outcome).map(({ destination }) => destination);
    return names.length > 0 ? html`<p class="${outcome}">${label}${someNames(names)}</p>` : [];
  });
  return lines.length > 0 ? lines : [remark("Nobody")];
}

export function alertTable(
  sources: Sources,
  view: View,
  alerts: OpenAlert[],
  { namesShops }: { namesShops: boolean },
): Html {
  const { store } = sources;
  const rows = alerts.map(({ id, kind, resource_id, what, location_id, opened_at }) => {
    const quote = kind === "bad_reviews" && textOf(reviewFor(store, resource_id).content)?.trim();

    return [
      html`${linkToStory(resource_id, what)}${quote ? html`<p class="faint quote" dir="auto">“${shorten(quote, QUOTED_LENGTH)}”</p>` : null}`,
      ...(namesShops ? [location_id ? linkToShop(location_id, placeOf(store, location_id)) : "The account"] : []),
      timeOf(view, opened_at),
      whoWasTold(fatesAtTakers(sources, id)),
    ];
  });
  return table(
    { head: ["What", ...(namesShops ? ["Shop"] : []), "Since", "Told"], rows },
    view.behind ? "No alert is known." : "Nothing is open.",
  );
}
