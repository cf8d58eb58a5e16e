// Whether a destination takes an alert, and on what terms.

import { evidenceOf } from "../../alerts/alert-log.ts";
import { asChange, type Snapshot } from "../../db/change-log.ts";
import { changeById, eventById } from "../../db/logs.ts";
import type { AlertRow, ChangeRow, TellingRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { isDamage, isLocked } from "../../lib/errors.ts";
import { rowById } from "../../mirror/records/rows.ts";
import { SHAPES } from "../../mirror/resources/index.ts";
import { type Filter, type Terms, termsOf } from "../destination.ts";
import { whereFailure } from "../routing/fan-out.ts";
import { type FilterPart, type Judge, judgeFor, type NamedFilter, unloggedMatcher } from "../routing/filter.ts";
import { isNamedIn, type Shop, shopById } from "../shops.ts";

export function shopOf(store: Store, { location_id }: AlertRow): Shop | null {
  return location_id === null ? null : shopById(store, location_id);
}

/** Undefined unless it takes this kind at this shop. Of a person's rows that do, the one that tells soonest applies. */
function termsFor(filter: Filter, kind: string, shop: Shop | null): Terms | undefined {
  const never = Number.MAX_VALUE;
  return termsOf(filter)
    .filter(({ alerts, locations }) => (alerts?.some((each) => each === kind) ?? true) && isNamedIn(locations, shop))
    .sort(
      (a, b) => (a.only_after ?? 0) - (b.only_after ?? 0) || (a.remind_after ?? never) - (b.remind_after ?? never),
    )[0];
}

/** A reader who stands in for others is told at once, for as long as it has every shop. */
export function termsOfTelling(
  store: Store,
  reader: Filter,
  alert: AlertRow,
  telling: TellingRow | undefined,
): Terms | undefined {
  if (!telling) return undefined;
  return (
    termsFor(reader, alert.kind, shopOf(store, alert)) ?? (telling.is_stand_in && !reader.locations ? {} : undefined)
  );
}

/** A change or event that shows an alert. If none does, it is the record as `resend --state` would give it. */
export type AlertShownBy = { stream: "changes" | "events"; id: number } | { stream: "snapshots"; snapshot: Snapshot };

/** `row` is the one that passed. `failure` is set if `where` failed on it. */
export interface Taken {
  leftOutBy: null;
  row: AlertShownBy | null;
  failure?: string;
}

export class AlertFilter {
  private judges: { changes: Judge; events: Judge; snapshot: (change: ChangeRow) => boolean } | undefined;

  constructor(
    private readonly store: Store,
    private readonly filter: NamedFilter,
  ) {}

  /** Tries `match` and `where` on each row that shows the alert, until one passes. Throws if `where` cannot be run. */
  judge(alert: AlertRow, { afterRound = 0, shop = shopOf(this.store, alert) } = {}): Taken | { leftOutBy: FilterPart } {
    const { match, where, role, locations } = this.filter;
    if (!termsFor(this.filter, alert.kind, shop)) {
      const takesKind = this.filter.alerts?.some((kind) => kind === alert.kind) ?? true;
      return { leftOutBy: takesKind && !isNamedIn(locations, shop) ? "locations" : "alerts" };
    }
    // A reader is sent the alert itself, and an app the row.
    if (role === "reader" && !match && !where) return { leftOutBy: null, row: null };

    let verdict: Taken | { leftOutBy: FilterPart } = { leftOutBy: where ? "where" : "match" };
    for (const row of this.rowsShowing(alert, afterRound)) {
      try {
        const part = this.tryOn(row);
        if (part === null) return { leftOutBy: null, row };
        if (verdict.leftOutBy) verdict = { leftOutBy: part };
      } catch (error) {
        if (isDamage(error) || isLocked(error)) throw error;
        this.requireRunnable();
        verdict = { leftOutBy: null, row, failure: whereFailure(error) };
      }
    }
    return verdict;
  }

  /** Throws if `where` fails whatever the row, as when a table that it uses has gone. No row has the id 0. */
  requireRunnable(): true {
    if (this.filter.where) this.prepared().changes(0);
    return true;
  }

  /** The latest news comes first. */
  private rowsShowing(alert: AlertRow, afterRound: number): AlertShownBy[] {
    const { store, filter } = this;
    const rows = evidenceOf(store, alert)
      // A `where` is written for the columns of `changes`.
      .filter(({ stream, round }) => round > afterRound && !(stream === "events" && filter.where))
      .sort((a, b) => b.round - a.round || b.is_news - a.is_news)
      .flatMap(({ stream, row_id: id, round }) => {
        const row = (stream === "events" ? eventById : changeById)(store).get({ id });
        return row ? { stream, id, round, shop: row.location_id } : [];
      });
    // A reader who took the alert by its record, as no row shows it opening, must still take it once it is worse.
    const needsRecord = filter.role === "reader" ? !rows.some(({ round }) => round === 1) : rows.length === 0;
    const snapshot = needsRecord && snapshotOf(store, alert);
    if (snapshot) return [...rows, { stream: "snapshots", snapshot }];
    // An event about a whole account names one of its shops, which may not be this app's.
    return rows.filter(
      ({ shop }) => filter.role === "reader" || !shop || isNamedIn(filter.locations, shopById(store, shop)),
    );
  }

  private tryOn(row: AlertShownBy): FilterPart | null {
    const judges = this.prepared();
    if (row.stream !== "snapshots") return judges[row.stream](row.id) ?? null;
    if (judges.snapshot(asChange(row.snapshot))) return null;
    return this.filter.where ? "where" : "match";
  }

  private prepared(): NonNullable<AlertFilter["judges"]> {
    const { sqlite } = this.store;
    const { name, match, where } = this.filter;
    const onRows = { name, role: "app", stream: "changes", match, where, backfill: true } as const;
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
