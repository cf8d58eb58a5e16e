// The one rule for disk: nothing else may take the room that the receiver needs, since a refused webhook never comes again.

import { statfsSync } from "node:fs";

/** Enough for some tens of thousands of webhooks. */
export const RESERVE_BYTES = 50e6;

export function freeBytesIn(folder: string): number {
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize;
}

/** Work that starts now must stop before the free space falls to this. On a disk that is low already, it gets a tenth. */
export function floorIn(folder: string): number {
  return Math.min(RESERVE_BYTES, 0.9 * freeBytesIn(folder));
}
