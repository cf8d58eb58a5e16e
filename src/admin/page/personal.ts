// A person's own page: the views of the shops, given only those that the sheet gives them now. The main thread has
// checked the link.

import { dismissAlert, reopenAlert } from "../../alerts/dismissal.ts";
import type { Destination } from "../../delivery/destination.ts";
import { allShops, isNamedIn } from "../../delivery/shops.ts";
import type { Sources } from "../../explain/entries.ts";
import type { PageAnswer, PageRequest } from "../../inbox/page-gate.ts";
import { personIdOf } from "../../inbox/page-links.ts";
import { Refusal } from "../../lib/errors.ts";
import { addressIn, hrefOf } from "./address.ts";
import { type HtmlPage, refusalPage, respond } from "./frame.ts";
import { businessOf } from "./front.ts";
import { pageOf, type View } from "./parts.ts";
import { Queries } from "./queries.ts";
import { viewAt } from "./views.ts";

interface PersonalOptions {
  name: string;
  /** The page's one calendar, so that everyone sees the same figures for a shop. */
  timezone: string;
  linkKey: string | null;
}

export type PersonalPages = (request: PageRequest) => Promise<PageAnswer | null>;

async function asAnswer(page: HtmlPage, status = 200): Promise<PageAnswer> {
  const response = await respond(page, status);
  return { status, headers: Object.fromEntries(response.headers), body: await response.text() };
}

export function personalPages(sources: Sources, { name, timezone, linkKey }: PersonalOptions): PersonalPages {
  const { store, freshness, forwarder } = sources;
  const people = new Map(
    forwarder.destinations.flatMap((each) =>
      linkKey && each.isPerson ? [[personIdOf(linkKey, each.name), each]] : [],
    ),
  );

  /** Null is every shop. A shop that is named by its number may have an alert before it is in the mirror. */
  function shopsOf({ locations }: Destination): string[] | null {
    if (!locations) return null;
    const named = allShops(store, { withRemoved: true }).filter((shop) => isNamedIn(locations, shop));
    return [...named.map(({ id }) => id), ...locations.filter((each) => /^\d+$/.test(each))];
  }

  async function answer(person: Destination, { mayDismiss, isPost, query }: PageRequest): Promise<PageAnswer> {
    const given = Object.fromEntries(new URLSearchParams(query));
    const address = addressIn(given);
    const queries = new Queries(sources, shopsOf(person));
    if (isPost) {
      if (!mayDismiss) throw new Refusal(403, "this link can only read. Use the one in an alert's mail.");
      const { id } = queries.alert(address.alert ?? 0);
      if (given.do === "dismiss") store.write(() => dismissAlert(store, id, person.name));
      else if (given.do === "reopen") store.write(() => reopenAlert(store, id));
      else throw new Refusal(400, "an alert can only be dismissed or reopened.");
      return { status: 303, headers: { location: hrefOf({ alert: id }) }, body: "" };
    }
    const visitor = { address: person.name, mayDismiss };
    const view: View = { name, timezone, now: store.stamp(), behind: freshness.behind(), queries, visitor };
    return asAnswer(
      (await viewAt(view, address)) ??
        pageOf(view, "your shops", await businessOf(view, "You have no shops yet."), { current: "front" }),
    );
  }

  return async (request) => {
    const person = people.get(request.personId);
    if (!person) return null;
    return answer(person, request).catch((error) => {
      if (error instanceof Refusal) return asAnswer(refusalPage(error.message), error.status);
      throw error;
    });
  };
}
