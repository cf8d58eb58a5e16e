import { OperatorError } from "../../lib/errors.ts";
import { diagnosis } from "../../lib/no-answer.ts";

export interface Finding {
  level: "ok" | "note" | "problem";
  text: string;
}

export const ok = (text: string): Finding => ({ level: "ok", text });
export const note = (text: string): Finding => ({ level: "note", text });
export const failure = (text: string): Finding => ({ level: "problem", text });

/** An error that would stop `serve` becomes a finding, so that the checks after it still run. */
export function guarded(check: () => Finding[]): Finding[] {
  try {
    return check();
  } catch (error) {
    if (error instanceof OperatorError) return [failure(error.message)];
    throw error;
  }
}

/** The `usual` remedy is for an error that brings none of its own. */
export function diagnosedFailure(what: string, error: string, usual: string): Finding {
  const { reason, remedy } = diagnosis(error, usual);
  return failure(`${what} (${reason}): ${remedy}`);
}
