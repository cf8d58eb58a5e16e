import { OperatorError } from "../../support/errors.ts";

export interface Finding {
  level: "ok" | "note" | "problem";
  text: string;
}

export const ok = (text: string): Finding => ({ level: "ok", text });
export const note = (text: string): Finding => ({ level: "note", text });
export const problem = (text: string): Finding => ({ level: "problem", text });

/** An error that would stop `serve` becomes a finding, so that the checks after it still run. */
export function guarded(check: () => Finding[]): Finding[] {
  try {
    return check();
  } catch (error) {
    if (error instanceof OperatorError) return [problem(error.message)];
    throw error;
  }
}
