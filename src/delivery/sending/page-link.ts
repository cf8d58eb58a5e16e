// The link to their own page that each mail to someone in the sheet has.

import { LINK_DAYS, type LinkSigner, linkFor } from "../../inbox/page-links.ts";
import type { Message } from "../../messages/message.ts";
import type { Destination } from "../destination.ts";

/** The id of the alert that a message is about, or "several". */
export type AboutAlerts = number | "several";

/** Reports get forwarded, so only the link in a mail about alerts can dismiss. */
export function withPageLink(
  told: Message,
  signer: LinkSigner | undefined,
  { name, isPerson }: Destination,
  nowMs: number,
  about?: AboutAlerts,
): Message {
  if (!signer || !isPerson) return told;
  const link = linkFor(signer, name, nowMs, { mayDismiss: about !== undefined });
  const opens = `For ${LINK_DAYS} days, anyone with that link can see your shops' reviews and alerts`;
  if (about === undefined)
    return { ...told, page: { link, text: "See your shops", note: `${opens}, but change nothing.` } };
  const [query, what] = about === "several" ? ["page=alerts", "your alerts"] : [`alert=${about}`, "this alert"];
  const note = `${opens}, and dismiss alerts in your name. Take it out before you forward this mail.`;
  return { ...told, page: { link: `${link}?${query}`, text: `Open ${what} on your page`, note } };
}
