// Whether a destination takes an alert.

import { evidenceOf } from "../../alerts/alert-log.ts";
import { asChange, type Snapshot } from "../../db/change-log.ts";
import { changeById, eventById } from "../../db/logs.ts";
import type { AlertRow, ChangeRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { isDamage, isLocked } from "../../lib/errors.ts";
import { rowById } from "../../mirror/records/rows.ts";
import { SHAPES } from "../../mirror/resources/index.ts";
import { whereFailure } from "../routing/fan-out.ts";
import { type FilterPart, type Judge, judgeFor, type NamedFilter, unloggedMatcher } from "../routing/filter.ts";
import { shopPicker } from "../shops.ts";

/** A row that shows the alert. It is a record as `resend --state` would give it if no change or event does. */
export type Showing = { stream: "changes" | "events"; id: number } | { stream: "snapshots"; snapshot: Snapshot };

/** `failure` is set if `where` failed on that row. */
export type AlertVerdict = { leftOutBy: FilterPart } | { leftOutBy: null; showing: Showing | null; failure?: string };

export class AlertFilter {
  /** Of an alert's shops, those that are this destination's. */
  readonly ownShops: (shops: string[]) => string[];

  private judges: { changes: Judge; events: Judge; snapshot: (change: ChangeRow) => boolean } | undefined;

  constructor(
    private readonly store: Store,
    private readonly filter: NamedFilter,
  ) {
    this.ownShops = shopPicker(store, filter.locations);
  }

  /** Null if the alert is of its kinds and at its shops. */
  leavesOut(alert: AlertRow): "alerts" | "locations" | null {
    const { alerts: kinds, locations } = this.filter;
    if (kinds && !kinds.some((kind) => kind === alert.kind)) return "alerts";
    return locations && this.ownShops(alert.shops).length === 0 ? "locations" : null;
  }

  /** Also tries `match` and `where`, on each row that shows the alert until one passes. Throws if `where` cannot be run. */
  judge(alert: AlertRow): AlertVerdict {
    const { match, where, refills } = this.filter;
    const leftOutBy = this.leavesOut(alert);
    if (leftOutBy) return { leftOutBy };
    // People are sent the alert itself, and a program the row.
    if (refills === false && !match && !where) return { leftOutBy: null, showing: null };

    let verdict: AlertVerdict = { leftOutBy: where ? "where" : "match" };
    for (const showing of this.showings(alert)) {
      try {
        const part = this.tryOn(showing);
        if (part === null) return { leftOutBy: null, showing };
        if (verdict.leftOutBy) verdict = { leftOutBy: part };
      } catch (error) {
        if (isDamage(error) || isLocked(error)) throw error;
        this.requireRunnable();
        verdict = { leftOutBy: null, showing, failure: whereFailure(error) };
      }
    }
    return verdict;
  }

  /** Throws if `where` fails whatever the row, as when a table that it uses has gone. No row has the id 0. */
  requireRunnable(): void {
    if (this.filter.where) this.prepared().changes(0);
  }

  private *showings(alert: AlertRow): Generator<Showing> {
    const { store, filter } = this;
    // A program is sent the row itself, and a break at several shops has a row for each.
    const maySee = (row: { location_id: string | null } | undefined): boolean =>
      row !== undefined &&
      (filter.refills === false || row.location_id === null || this.ownShops([row.location_id]).length > 0);
    // A `where` is written for the columns of `changes`.
    const rows = evidenceOf(store, alert)
      .filter(({ stream, row_id: id }) =>
        stream === "events"
          ? !filter.where && maySee(eventById(store).get({ id }))
          : maySee(changeById(store).get({ id })),
      )
      .sort((a, b) => b.is_news - a.is_news);
    for (const { stream, row_id } of rows) yield { stream, id: row_id };
    const snapshot = rows.length === 0 && snapshotOf(store, alert);
    if (snapshot) yield { stream: "snapshots", snapshot };
  }

  private tryOn(showing: Showing): FilterPart | null {
    const judges = this.prepared();
    if (showing.stream !== "snapshots") return judges[showing.stream](showing.id) ?? null;
    if (judges.snapshot(asChange(showing.snapshot))) return null;
    return this.filter.where ? "where" : "match";
  }

  private prepared(): NonNullable<AlertFilter["judges"]> {
    const { sqlite } = this.store;
    const { name, match, where } = this.filter;
    const onRows = { name, stream: "changes", match, where, backfill: true } as const;
    this.judges ??= {
      changes: judgeFor(sqlite, onRows),
      events: judgeFor(sqlite, { ...onRows, stream: "events", where: undefined }),
      snapshot: unloggedMatcher(sqlite, onRows),
    };
    return this.judges;
  }
}

/** Undefined if the mirror does not have the alert's record. */
export function snapshotOf(store: Store, { resource, resource_id, location_id }: AlertRow): Snapshot | undefined {
  const shape = SHAPES.find(({ name }) => name === resource);
  const row = shape && rowById(store.db, shape, resource_id);
  const common = { changed_at: store.stamp(), change_id: store.head("changes"), type: `${resource}.created` };
  return row && { ...common, resource_id, location_id, record: JSON.stringify(row.record) };
}
