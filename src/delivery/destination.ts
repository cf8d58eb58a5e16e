import type { Stream } from "../store/schema.ts";
import type { Channel, Format } from "./formats/format.ts";
import { type DestinationType, FORMATS } from "./formats/index.ts";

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

/** It also holds the keys of its type, which only that type reads. */
export interface Destination extends Filter {
  name: string;
  type: DestinationType;
}

export function isForPeople({ type }: Destination): boolean {
  return FORMATS[type].reader === "person";
}

export function takesWholeTables({ type }: Destination): boolean {
  return FORMATS[type].takesWholeTables === true;
}

export function channelTo(destination: Destination): Channel {
  const format: Format = FORMATS[destination.type];
  return format.open({ ...destination });
}

/** A sentence for each setting that was accepted but cannot take effect. They are not refused, since all else works. */
export function ignoredSettings(destination: Destination): string[] {
  const { stream, backfill, alerts } = destination;
  const isBackfillSet = !alerts && backfill === isForPeople(destination);
  return [
    ...(channelTo(destination).ignored ?? []),
    ...(isBackfillSet && stream !== "changes" ? [`backfill has no effect, because ${stream} have no backfill`] : []),
  ];
}
