// One alert, open or closed. An alert's mail leads here.

import { html } from "hono/html";
import { isDismissed, isOpen } from "../../alerts/alert-log.ts";
import { byWhom } from "../../alerts/dismissal.ts";
import type { AlertRow } from "../../db/schema.ts";
import { endingInWords } from "../../messages/alerts.ts";
import { buttonFor, whoWasTold } from "./alerts.ts";
import type { Html, HtmlPage } from "./frame.ts";
import { pageOf, remark, section, timeOf, titleOf, type View } from "./parts.ts";
import { reviewCard } from "./reviews.ts";

function standingOf(view: View, alert: AlertRow): Html {
  const { opened_at, closed_at, dismissed_by } = alert;
  if (!closed_at) return html`<span class="failed">Open</span> since ${timeOf(view, opened_at)}`;
  const when = timeOf(view, closed_at);
  if (dismissed_by) return html`<span class="waiting">Dismissed ${byWhom(dismissed_by)}</span> on ${when}`;
  return html`Closed on ${when}. ${endingInWords(alert)}`;
}

export function alertPage(view: View, id: number): HtmlPage {
  const { queries, visitor } = view;
  const alert = queries.alert(id);
  const { what, resource_id } = alert;
  const shop = queries.shopOf(alert);
  const review = queries.review(resource_id);
  const action = isOpen(alert) ? "dismiss" : isDismissed(alert) ? "reopen" : null;
  const advice = !visitor?.mayDismiss
    ? visitor && `This link can only read. To ${action} an alert, use the link in an alert's mail.`
    : action === "dismiss" &&
      "Dismissing closes it for everyone and ends its reminders. Those who have this shop will see that your link was used.";
  const main = section(
    what,
    html`<p class="lead">${standingOf(view, alert)}</p>`,
    review ? reviewCard(view, review) : null,
    action && buttonFor(view, alert, action),
    action && advice ? remark(advice) : null,
  );
  return pageOf(view, what, html`${shop && titleOf(shop)}${main}${section("Told", whoWasTold(view, alert))}`);
}
