// What a delivery sends: a row of one of the logs, as JSON for an app or in words for a reader.

import { asChange, snapshotById } from "../../db/change-log.ts";
import { alertById, changeById, eventById, problemById } from "../../db/logs.ts";
import { objectsIn, reportById } from "../../db/report-log.ts";
import type { ChangeRow, DeliveryRow, ReportRow, Sendable } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { stringifyWith } from "../../lib/json.ts";
import { describeAlert } from "../../messages/alerts.ts";
import { withNotice } from "../../messages/behind.ts";
import { type Digest, describeDigest } from "../../messages/built-in-reports.ts";
import { changeInWords, eventInWords, shopsOfChange, shopsOfEvent } from "../../messages/lookups.ts";
import { describeProblem, type Message } from "../../messages/message.ts";
import { describeReport } from "../../messages/reports.ts";
import type { Destination } from "../destination.ts";
import { isNamedIn, shopById } from "../shops.ts";
import { locationAndRow } from "./change-data.ts";

export type Sent = Pick<DeliveryRow, "stream" | "row_id" | "type">;

export interface Content {
  timestamp: string;
  /** The payload's `data`. Stored JSON goes out exactly as it is. */
  data(): string;
  /** It names only the shops that `isShown` passes. */
  message(isShown?: (shop: string) => boolean, timezone?: string): Message;
  /** The shops that a change or event concerns. */
  shops?(): string[];
}

function contentOfChange(store: Store, change: ChangeRow): Content {
  const { changed_at, id, resource_id, location_id, source, record, previous } = change;
  return {
    timestamp: changed_at,
    data: () =>
      stringifyWith({ id, resource_id, location_id, source, record, previous, ...locationAndRow(store, change) }, [
        "record",
        "previous",
      ]),
    message: (isShown) => changeInWords(store, change, isShown),
    shops: () => shopsOfChange(store, change),
  };
}

function reportInWords(report: ReportRow): Message {
  const asRows = describeReport(report);
  return report.digest ? describeDigest(report.title, report.digest as Digest, asRows.table) : asRows;
}

const CONTENTS: Record<Sendable, (store: Store, id: number) => Content | undefined> = {
  events(store, id) {
    const event = eventById(store).get({ id });
    if (!event) return undefined;
    const { received_at, location_id, body } = event;
    return {
      timestamp: received_at,
      data: () => stringifyWith({ id, location_id, body }, ["body"]),
      message: () => eventInWords(store, event),
      shops: () => shopsOfEvent(store, event),
    };
  },
  changes(store, id) {
    const change = changeById(store).get({ id });
    return change && contentOfChange(store, change);
  },
  // This is for a reader that has since become an app. A reader's message is put together in next-message.ts.
  alerts(store, id) {
    const alert = alertById(store).get({ id });
    if (!alert) return undefined;
    const { kind, resource_id, location_id, opened_at, what } = alert;
    return {
      timestamp: opened_at,
      data: () => JSON.stringify({ id, kind, resource_id, location_id, what }),
      message: () => describeAlert(store, { alerts: [alert], isReminder: false }, "UTC"),
    };
  },

  snapshots(store, id) {
    const snapshot = snapshotById(store, id);
    return snapshot && contentOfChange(store, asChange(snapshot));
  },
  problems(store, id) {
    const row = problemById(store, id);
    if (!row) return undefined;
    const { noted_at, code, problem, remedy } = row;
    return {
      timestamp: noted_at,
      data: () => JSON.stringify({ code, problem, remedy }),
      message: () => describeProblem(row),
    };
  },
  reports(store, id) {
    const report = reportById(store, id);
    if (!report) return undefined;
    const { ran_at, title, columns, behind } = report;
    return {
      timestamp: ran_at,
      data: () => JSON.stringify({ title, columns, rows: objectsIn(report), behind_since: behind?.since ?? null }),
      message: (_, timezone = "UTC") => withNotice(reportInWords(report), behind, store.stamp(), timezone),
    };
  },
};

/** Undefined once the row is gone. */
export function contentOf(store: Store, { stream, row_id }: Sent): Content | undefined {
  return CONTENTS[stream](store, row_id);
}

/** For a delivery that can never be sent. */
export class Unsendable extends Error {}

/** A report was run for the shops that its destination had then, and cannot be cut down afterwards. */
export function requireOwnShops(store: Store, { locations }: Destination, { stream, row_id }: Sent): void {
  const report = stream === "reports" && locations && reportById(store, row_id);
  if (report && !report.shops?.every((id) => isNamedIn(locations, shopById(store, id))))
    throw new Unsendable(
      "it has shops that this destination no longer has: run the report again with `listingsd report --send`",
    );
}

export function requiredContent(store: Store, delivery: Sent): Content {
  const content = contentOf(store, delivery);
  // Retention spares what is waiting, so only a person can have removed it.
  if (!content) throw new Unsendable(`row ${delivery.row_id} of ${delivery.stream} has been deleted`);
  return content;
}

export function payloadOf(type: string, { timestamp, data }: Content, instance: string): string {
  return stringifyWith({ type, timestamp, instance, data: data() }, ["data"]);
}
