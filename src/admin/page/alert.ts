// One alert, open or closed. An alert's mail leads here.

import { html } from "hono/html";
import { endingInWords } from "../../messages/alerts.ts";
import { buttonFor, dismissalInWords, whoWasTold } from "./alerts.ts";
import type { HtmlPage } from "./frame.ts";
import { pageOf, remark, section, timeOf, titleOf, type View } from "./parts.ts";
import { reviewCard } from "./reviews.ts";

export function alertPage(view: View, id: number): HtmlPage {
  const { queries, visitor } = view;
  const alert = queries.alert(id);
  const { what, resource_id, opened_at, closed_at } = alert;
  const shop = queries.shopOf(alert);
  const review = queries.review(resource_id);
  const isDismissed = closed_at !== null && alert.dismissed_by !== null;
  const standing = isDismissed
    ? html`<span class="waiting">Dismissed ${dismissalInWords(alert)}</span> on ${timeOf(view, closed_at)}`
    : closed_at
      ? html`Closed on ${timeOf(view, closed_at)}. ${endingInWords(alert)}`
      : html`<span class="failed">Open</span> since ${timeOf(view, opened_at)}`;
  const action = isDismissed ? "reopen" : closed_at ? null : "dismiss";
  const advice = !visitor?.mayDismiss
    ? visitor && `This link can only read. To ${action} an alert, use the link in an alert's mail.`
    : action === "dismiss" &&
      "Dismissing closes it for everyone and ends its reminders. Those who have this shop will see that it was you.";
  const main = section(
    what,
    html`<p class="lead">${standing}</p>`,
    review ? reviewCard(view, review) : null,
    action && buttonFor(view, alert, action),
    action && advice ? remark(advice) : null,
  );
  return pageOf(view, what, html`${shop && titleOf(shop)}${main}${section("Told", whoWasTold(view, alert))}`);
}
