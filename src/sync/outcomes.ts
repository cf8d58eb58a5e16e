// What every kind of read has in common once it has an answer.
import type { Origin } from "../mirror/mirror.ts";
import type { Shape } from "../mirror/shape.ts";
import type { ReadRow, Source } from "../store/schema.ts";
import { namedIn, sourceOf } from "./read-queue.ts";
import type { Context } from "./resource.ts";

/** `otherKinds` are reads by id. If an event has one of them waiting, it has named that record too. */
export function originOf({ queue }: Context, read: ReadRow, first: boolean, otherKinds: string[] = []): Origin {
  const source = sourceOf(read);
  const own = new Set(read.by_event ? [read.key, ...namedIn(read)] : []);
  function named(id: string): Source | null {
    if (own.has(id)) return source;
    const other = otherKinds.map((kind) => queue.find(kind, id)).find((waiting) => waiting?.by_event);
    return other ? sourceOf(other) : null;
  }
  return { source, first, named };
}

export function missed({ queue, log }: Context, read: ReadRow, lookAgainMs: number | null = null): void {
  if (queue.miss(read, lookAgainMs)) return;
  log.warn({ kind: read.kind, key: read.key }, "an event named a record that REST does not show: left to the sweeps");
}

/** Finishes the read, unless an event named a record of this shape that the mirror has still never held. */
export function conclude(context: Context, read: ReadRow, shape: Shape, lookAgainMs: number | null): void {
  if (namedIn(read).every((id) => context.mirror.knows(shape, id))) context.queue.finish(read, lookAgainMs);
  else missed(context, read, lookAgainMs);
}

/** Returns whether the read is now parked. */
export function failed({ queue, log }: Context, read: ReadRow, reason: string, isOwnFault: boolean): boolean {
  const isParked = queue.fail(read, reason, isOwnFault);
  if (isParked) log.warn({ kind: read.kind, key: read.key, reason }, "parked a read that keeps failing");
  return isParked;
}
