import type { Stream } from "../store/schema.ts";

export const DESTINATION_TYPES = ["http", "slack", "discord", "ntfy"] as const;
export type DestinationType = (typeof DESTINATION_TYPES)[number];

export const ALERTS = ["bad_reviews", "failing_listings", "broken_connections"] as const;
export type Alert = (typeof ALERTS)[number];

/** Which rows a destination gets. It holds no secret, so it may be stored. */
export interface Filter {
  /** With "none" it gets only reports. */
  stream: Stream | "none";
  match?: string[] | undefined;
  alerts?: Alert[] | undefined;
  /** Location numbers or store ids. */
  locations?: string[] | undefined;
  where?: string | undefined;
  backfill: boolean;
  /** False if it must not be sent an event again when the database is refilled from the inbox file. */
  refills?: boolean | undefined;
}

export interface Destination extends Filter {
  name: string;
  type: DestinationType;
  url: string;
  secret?: string | undefined;
  headers: Record<string, string>;
}
