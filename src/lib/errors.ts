// The kinds of error that are meant for people, and ways to tell other errors apart.

/** A fault that the operator can put right. Its message names the cause and the remedy, and is shown with no stack. */
export class OperatorError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code that Node and SQLite put on their errors, such as `EADDRINUSE`, or "" if there is none. */
export function codeOf(error: unknown): string {
  return error instanceof Object && "code" in error ? String(error.code ?? "") : "";
}

/** How long to leave a lock before trying again. */
export const LOCK_RETRY_MS = 250;

/** Whether another program holds the database's lock. */
export function isLocked(error: unknown): boolean {
  return codeOf(error).startsWith("SQLITE_BUSY");
}

/** Whether SQLite met a page that makes no sense. */
export function isDamage(error: unknown): boolean {
  return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error));
}

/** Thrown by a handler to answer with an error. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}
