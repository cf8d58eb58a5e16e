import type { SQL } from "drizzle-orm";
import type { ReadRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, HOUR } from "../../lib/clock.ts";
import type { JsonObject } from "../../lib/json.ts";
import { warning } from "../../problems/problems.ts";
import type { ProviderClient, ProviderPage } from "../../provider/client.ts";
import { type Position, START } from "../../provider/paging.ts";
import { confirmBySecondLook, unseen } from "../records/absences.ts";
import type { Origin } from "../records/mirror.ts";
import type { Parsed, Shape } from "../records/shape.ts";
import { PRIORITY, type Priority } from "./budget.ts";
import { MAX_ATTEMPTS } from "./read-queue.ts";
import { conclude, failed, missed, originOf, type ReadContext, type ReadKind, warnOf } from "./resource.ts";
import { hasBaseline, notePage, setBaseline } from "./sweep-state.ts";

/** Reads by id wait for the walk that asked for them to end, or for this long, so that their batches are full. */
const FOLLOW_UP_GATHER_MS = HOUR;

/** A read that has gone past its usual cost may use this much of a day's budget. */
const SLOW_SHARE = 0.1;

/** A list is far longer than expected once its pages average fewer records than this. */
const FEWEST_TO_A_PAGE = 10;
const SPARE_PAGES = 10;
/** For a list that gives no total. */
const ASSUMED_TOTAL = 20_000;

/** For a read that chooses its own next page: where it goes on from, or null at its end. */
interface NextPage<P> {
  next: P | null;
  /** When to make the whole read again. */
  lookAgainMs?: number;
  /** Why it may need more pages than usual. */
  excuse?: string;
}

/** The page that is being saved, with everything that saving it needs. */
export interface PageInHand<R, P extends Position> extends ReadContext, Parsed<R> {
  read: ReadRow;
  origin: Origin;
  page: ProviderPage;
  from: P;
  /** Has a record read by id too. Whoever waits for this read waits for that one. */
  follow(id: string): void;
}

/** `P` is for a read that chooses its own next page, and so has more to remember than the paging's position. */
interface PagedSpec<R extends JsonObject, P extends Position> extends Pick<ReadKind, "name" | "standing"> {
  shape: Shape<R>;
  /** The lists to walk, one after another. */
  lists: ((client: ProviderClient, key: string, from: P) => Promise<ProviderPage>)[];
  /** By default each record is saved as it is. Returns where to go on from, if that is not simply the next page. */
  save?(reading: PageInHand<R, P>): NextPage<P> | undefined;
  /** A read that is not a backfill is slowed past this many pages. By default the list's total sets the limit. */
  usualPages?: number;
  /** Set when a complete read shows every live record, or every one `among` those with `given("key")`. */
  showsAll?: { among?: SQL };
  /** The read by id, if there is one. It confirms that a record is missing. Otherwise a second look does. */
  byId?: ReadKind;
  /** The reads by id that events ask for. */
  namedBy?: string[];
  /** For a resource with several lists of the same records. By default each list has a baseline of its own. */
  isFirst?(store: Store): boolean;
}

interface WalkProgress<P> {
  list: number;
  position: P;
  /** How many pages have been read, in all its lists. */
  pages: number;
  /** The list shifted between pages, or held a record with no id, so nothing can be called missing from it. */
  hasGaps: boolean;
  /** An error that the provider sent along with a page's data on every attempt. */
  flaw?: string;
}

/** Reports a read that costs far more than its kind should, and returns the wait before its next page. */
function slowed(context: ReadContext, kind: string, excuse = "its list is far longer than expected"): number {
  const waitMs = Math.ceil(DAY / (SLOW_SHARE * context.budget.limit("day")));
  warnOf(context, warning("read_slowed", kind, excuse), waitMs + HOUR);
  return waitMs;
}

/** A read of one or more lists. It makes one request at a time, so that more urgent ones can go in between. */
export function pagedRead<R extends JsonObject, P extends Position = Position>(spec: PagedSpec<R, P>): ReadKind {
  const { name, shape, lists, byId, standing } = spec;
  const suspect = spec.showsAll && unseen(shape, spec.showsAll.among);

  function progressOf({ position }: ReadRow): WalkProgress<P> {
    return position ? JSON.parse(position) : { list: 0, position: START as P, pages: 0, hasGaps: false };
  }

  const fail: ReadKind["fail"] = (context, [read], error, isOwnFault) => {
    if (standing && error.kind === "inactive") context.queue.finish(read);
    // No sweep would ever ask again about a key that does not exist, so its read must not be parked.
    else if (isOwnFault && standing?.(context.store, read.key) === "unknown") missed(context, read);
    else if (failed(context, read, error.message, isOwnFault) && byId) context.queue.stopGathering(byId.name);
  };

  /** Has the record read by id, on behalf of whoever waits for this read. */
  function follow({ queue }: ReadContext, read: ReadRow, key: string, backfill: boolean): void {
    const priority = Math.max(read.priority, PRIORITY.frequent) as Priority;
    const waiters = { sweep: read.sweep, repairOf: read.repair_of };
    if (byId) queue.ask({ kind: byId, key, priority, backfill, gatherMs: FOLLOW_UP_GATHER_MS, ...waiters });
  }

  function saveEach({ mirror, records, origin }: PageInHand<R, P>): undefined {
    for (const { id, record } of records) mirror.save(shape, id, record, origin);
  }

  function isCostly({ page, origin }: PageInHand<R, P>, pages: number): boolean {
    if (spec.usualPages && !origin.first) return pages >= spec.usualPages;
    return pages >= SPARE_PAGES + (page.position.total ?? ASSUMED_TOTAL) / FEWEST_TO_A_PAGE;
  }

  /** After the last page of the last list: looks into the records that no page showed, and ends the read. */
  function end(reading: PageInHand<R, P>, { hasGaps, flaw }: WalkProgress<P>, lookAgainMs?: number): void {
    const { store, queue, read, origin } = reading;
    const startedMs = read.started_ms ?? 0;
    const missing = suspect && !hasGaps && !flaw ? suspect(store, { key: read.key, startedMs }, origin.source) : [];
    if (byId) {
      for (const { id } of missing) reading.follow(id);
      queue.stopGathering(byId.name);
    }
    const secondLookMs = byId ? null : confirmBySecondLook(reading, missing, startedMs);
    if (flaw) queue.park(read, flaw);
    else conclude(reading, read, shape, lookAgainMs ?? secondLookMs);
  }

  const apply: ReadKind["apply"] = (context, [given], page) => {
    const { store, mirror, queue } = context;
    const read = queue.refreshed(given);
    const before = progressOf(read);
    // Each list has its own baseline. With a shared one, a list that always fails would keep every read a backfill.
    const baselineKey = before.list === 0 ? read.key : `${read.key} ${before.list}`;
    const first = spec.isFirst?.(store) ?? !hasBaseline(store, name, baselineKey);
    const reading: PageInHand<R, P> = {
      ...context,
      ...mirror.understand(shape, page.items, read.key),
      read,
      page,
      from: before.position,
      origin: originOf(context, read, first, spec.namedBy),
      follow: (id) => follow(context, read, id, first),
    };
    const turn = (spec.save ?? saveEach)(reading);
    // Errors beside the data are retried like any other. If they persist, the pages beyond are still worth having.
    if (page.error && read.attempts + 1 < MAX_ATTEMPTS) return fail(context, [read], page.error, true);

    const progress: WalkProgress<P> = {
      ...before,
      pages: before.pages + 1,
      hasGaps: before.hasGaps || page.position.hasGaps === true || reading.unreadable.some(({ id }) => !id),
      flaw: before.flaw ?? page.error?.message,
    };
    // The list's total says nothing about the length of a read that chooses its own next page.
    if (read.sweep && read.key === "") notePage(store, read.sweep, progress.pages, turn ? START : page.position);

    const next = turn ? turn.next : page.more && page.position;
    if (next) {
      const waitMs = isCostly(reading, progress.pages) ? slowed(context, name, turn?.excuse) : 0;
      return queue.advance(read, { ...progress, position: next }, true, waitMs);
    }
    setBaseline(store, name, baselineKey);
    const list = before.list + 1;
    if (list < lists.length) queue.advance(read, { ...progress, list, position: START }, false);
    else end(reading, progress, turn?.lookAgainMs);
  };

  const request: ReadKind["request"] = (client, [read]) => {
    const { list, position } = progressOf(read);
    return (lists[list] as (typeof lists)[number])(client, read.key, position);
  };
  return { name, batchSize: 1, requests: lists.length, standing, request, apply, fail };
}
