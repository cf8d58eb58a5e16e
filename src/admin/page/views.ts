// Which view of the shops an address asks for. The service's page and a record's story are not among them.

import { Refusal } from "../../lib/errors.ts";
import type { Address } from "./address.ts";
import { alertPage } from "./alert.ts";
import { alertsPage, dismissedPage } from "./alerts.ts";
import { editsPage } from "./edits.ts";
import type { HtmlPage } from "./frame.ts";
import type { View } from "./parts.ts";
import { reviewsPage } from "./reviews.ts";
import { shopPage } from "./shop.ts";
import { shopsPage } from "./shops.ts";

/** Undefined for the front page. */
export async function viewAt(view: View, address: Address): Promise<HtmlPage | undefined> {
  const { page } = address;
  if (address.alert) return alertPage(view, address.alert);
  const shop = address.shop ? view.queries.shop(address.shop) : undefined;
  if (page === "shops") return shopsPage(view, address);
  if (page === "reviews") return reviewsPage(view, address, shop);
  if (page === "alerts") return alertsPage(view, address, shop);
  if (page === "dismissed") return dismissedPage(view, address, shop);
  if (page !== "edits" && page !== "profile") return shop && shopPage(view, shop);
  if (!shop) throw new Refusal(400, "edits are listed for one shop at a time. Open them from its page.");
  return editsPage(view, address, shop, page);
}
