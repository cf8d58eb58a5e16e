// Chance, behind an interface so that tests can seed it.

import { randomUUID } from "node:crypto";

export interface Randomness {
  /** From 0 up to but not including 1. */
  next(): number;
  uuid(): string;
}

export const systemRandomness: Randomness = { next: () => Math.random(), uuid: () => randomUUID() };
