// The one rule for disk: nothing else may take the room that the receiver needs, since a refused webhook never comes again.
// Work that writes much calls `requireRoom` first, and runs as a job with `writesIn`, in case the room shrinks meanwhile.

import { statfsSync } from "node:fs";
import { OperatorError } from "./errors.ts";
import { fileSize } from "./text.ts";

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

/** Throws unless this much can be written without passing the floor. It then asks for enough for `bytesAtMost`. */
export function requireRoom(folder: string, bytes: number, bytesAtMost = bytes): void {
  const free = freeBytesIn(folder);
  if (bytes > free - floorIn(folder)) throw noRoom(folder, bytesAtMost + RESERVE_BYTES - free);
}

export function noRoom(folder: string, bytesToFree: number): OperatorError {
  // The margin is for what the service, and the work's own first steps, will write before the room is checked again.
  const amount = fileSize(Math.ceil((1.1 * bytesToFree) / 1e6 + 5) * 1e6);
  const message =
    `there is too little room in ${folder}, where the last ${fileSize(RESERVE_BYTES)} are kept for webhooks: ` +
    `free at least ${amount} there, and try again`;
  return Object.assign(new OperatorError(message), { code: "JOB_ROOM" });
}
