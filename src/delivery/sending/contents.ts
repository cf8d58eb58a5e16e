// What a delivery sends: a row of one of the logs, as JSON for a program or in words for a person.

import { asChange, snapshotById } from "../../db/change-log.ts";
import { alertById, changeById, eventById, problemById } from "../../db/logs.ts";
import { objectsIn, reportById } from "../../db/report-log.ts";
import type { ChangeRow, DeliveryRow, Sendable } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { stringifyWith } from "../../lib/json.ts";
import { describeAlert } from "../../messages/alerts.ts";
import { changeInWords, eventInWords } from "../../messages/lookups.ts";
import { describeProblem, type Message } from "../../messages/message.ts";
import { describeReport } from "../../messages/reports.ts";

export type Sent = Pick<DeliveryRow, "stream" | "row_id" | "type">;

export interface Content {
  timestamp: string;
  /** The payload's `data`. Stored JSON goes out exactly as it is. */
  data(): string;
  message(): Message;
}

function contentOfChange(store: Store, change: ChangeRow): Content {
  const { changed_at, id, resource_id, location_id, source, record, previous } = change;
  return {
    timestamp: changed_at,
    data: () => stringifyWith({ id, resource_id, location_id, source, record, previous }, ["record", "previous"]),
    message: () => changeInWords(store, change),
  };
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
    };
  },
  changes(store, id) {
    const change = changeById(store).get({ id });
    return change && contentOfChange(store, change);
  },
  // A reader gets an alert in its own time zone and with only its own shops. This is for a destination that has since
  // become a program, and for those who only want to know that the row is there.
  alerts(store, id) {
    const alert = alertById(store).get({ id });
    if (!alert) return undefined;
    const { kind, resource_id, location_id, opened_at, what } = alert;
    return {
      timestamp: opened_at,
      data: () => JSON.stringify({ id, kind, resource_id, location_id, what }),
      message: () => describeAlert(store, { alert, shops: alert.shops, isReminder: false }, "UTC"),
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
    const { ran_at, title, columns } = report;
    return {
      timestamp: ran_at,
      data: () => JSON.stringify({ title, columns, rows: objectsIn(report) }),
      message: () => describeReport(report),
    };
  },
};

/** Undefined once the row is gone. */
export function contentOf(store: Store, { stream, row_id }: Sent): Content | undefined {
  return CONTENTS[stream](store, row_id);
}

export class RowDeleted extends Error {}

export function requiredContent(store: Store, delivery: Sent): Content {
  const content = contentOf(store, delivery);
  // Retention spares what is waiting, so only a person can have removed it.
  if (!content) throw new RowDeleted(`row ${delivery.row_id} of ${delivery.stream} has been deleted`);
  return content;
}

export function payloadOf(type: string, { timestamp, data }: Content, instance: string): string {
  return stringifyWith({ type, timestamp, instance, data: data() }, ["data"]);
}
