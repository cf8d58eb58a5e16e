import { type Listed, noteMissing } from "../../mirror/absences.ts";
import type { Origin } from "../../mirror/mirror.ts";
import type { Page, ProviderClient } from "../../provider/client.ts";
import { type Position, START } from "../../provider/paging.ts";
import type { ReadRow } from "../../store/schema.ts";
import type { Context } from "../job.ts";
import { failed, lacksNamed, missed, originOf, type Reader } from "./outcomes.ts";

export interface PagedRead<R> {
  /** The lists to walk, one after another. */
  lists: ((client: ProviderClient, key: string, from: Position) => Promise<Page<R>>)[];
  save(context: Context, read: ReadRow, page: Page<R>, origin: Origin): void;
  /** Set when a complete read shows every record of this kind under the key, so that the rest are missing. */
  lacks?: Listed;
  /** Runs after a read that was complete and has no gaps. */
  whenComplete?(context: Context, read: ReadRow): void;
  /** Where the records that events name should turn up. */
  namedTable?: string;
  /** By default a read is the first until one of its kind and key has been completed. */
  isFirst?(context: Context): boolean;
}

interface Progress {
  list: number;
  position: Position;
  /** A record may have been there without our knowing which. */
  hasGaps: boolean;
}

export function hasBaseline({ store }: Context, { kind, key }: Pick<ReadRow, "kind" | "key">): boolean {
  return store.count("baselines WHERE kind = ? AND key = ?", kind, key) > 0;
}

function setBaseline({ store }: Context, { kind, key }: Pick<ReadRow, "kind" | "key">): void {
  store.run("INSERT OR IGNORE INTO baselines (kind, key) VALUES (?, ?)", kind, key);
}

/** A read of one or more lists. It makes one request at a time, so that more urgent ones can go in between. */
export function paged<R>(spec: PagedRead<R>): Reader {
  return async (context, client, [read]) => {
    const { queue } = context;
    const from: Progress = read.position ? JSON.parse(read.position) : { list: 0, position: START, hasGaps: false };
    const fetchPage = spec.lists[from.list] as PagedRead<R>["lists"][number];
    const page = await fetchPage(client, read.key, from.position);
    const hasGaps = from.hasGaps || page.position.hasGaps === true || page.unreadable.some(({ id }) => id === null);

    // Each list has its own baseline, so that a later one which always fails does not turn this one's news into history.
    const list = { kind: read.kind, key: from.list === 0 ? read.key : `${read.key} ${from.list}` };

    return () => {
      // An event may have arrived while the request was out, and what it named is news.
      const origin = originOf(queue.byId(read.id), spec.isFirst?.(context) ?? !hasBaseline(context, list));
      spec.save(context, read, page, origin);
      if (page.error) return failed(context, [read], page.error, true);
      if (page.more) return queue.advance(read, { list: from.list, position: page.position, hasGaps });
      setBaseline(context, list);
      if (from.list + 1 < spec.lists.length)
        return queue.advance(read, { list: from.list + 1, position: START, hasGaps });

      const lookAgainMs = hasGaps ? null : complete(context, spec, read);
      if (spec.namedTable && lacksNamed(context, read, spec.namedTable)) missed(context, read, lookAgainMs);
      else queue.finish(read, lookAgainMs);
    };
  };
}

function complete<R>(context: Context, spec: PagedRead<R>, read: ReadRow): number | null {
  spec.whenComplete?.(context, read);
  if (!spec.lacks) return null;
  return noteMissing(context.store, spec.lacks, read);
}
