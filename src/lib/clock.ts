// Time, behind an interface so that tests can run on a fake clock.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export type Cancel = () => void;

export interface Clock {
  /** Wall time in Unix milliseconds. It can be wrong, and can step either way. */
  now(): number;
  /** Milliseconds from an arbitrary start. It never steps. */
  monotonic(): number;
  /** With a delay of 0, the callback runs as soon as waiting I/O has had its turn. */
  after(delayMs: number, callback: () => void): Cancel;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(delayMs, callback) {
    if (delayMs <= 0) {
      const immediate = setImmediate(callback);
      return () => clearImmediate(immediate);
    }
    const timeout = setTimeout(callback, delayMs);
    return () => clearTimeout(timeout);
  },
};

/** Ends early if the signal aborts meanwhile. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(delayMs, wake);
    signal?.addEventListener("abort", wake);
  });
}

export function iso(unixMs: number): string {
  return new Date(unixMs).toISOString();
}

/** The wait after the nth failure in a row: a second, then doubling up to `limitMs`. */
export function doubling(failures: number, limitMs: number): number {
  return Math.min(SECOND * 2 ** (failures - 1), limitMs);
}

/** The promise's value, or undefined if it takes longer than this. */
export async function within<T>(clock: Clock, limitMs: number, promise: Promise<T>): Promise<T | undefined> {
  let cancel: Cancel = () => {};
  const timeout = new Promise<undefined>((resolve) => {
    cancel = clock.after(limitMs, () => resolve(undefined));
  });
  return Promise.race([promise, timeout]).finally(cancel);
}

/** An age or a wait, as the status gives it. */
export function seconds(milliseconds: number): number {
  return Math.max(0, Math.round(milliseconds / SECOND));
}
