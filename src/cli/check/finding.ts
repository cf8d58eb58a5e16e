import { OperatorError } from "../../lib/errors.ts";
import { diagnosis } from "../../lib/no-answer.ts";
import { numeral } from "../../lib/text.ts";

export interface Finding {
  level: "ok" | "note" | "problem";
  text: string;
  /** What the terminal shows in its place, or null for nothing. `--json` always gives the whole text. */
  brief?: string | null;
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

/** Up to this many findings of a kind, or names in a line, are all shown. */
const FEW = 5;

/** Of many findings, the terminal shows the first `shown`, and then one line about the rest. */
export function folded(findings: Finding[], shown: number, sumUp: (rest: number) => string): Finding[] {
  if (findings.length <= FEW) return findings;
  const rest = findings.slice(shown);
  const summary = `${sumUp(rest.length)} (--json lists them)`;
  return [...findings.slice(0, shown), ...rest.map((each, index) => ({ ...each, brief: index ? null : summary }))];
}

/** Sums up those that are fine, and shows the others as they are. */
export function withOkFolded(findings: Finding[], sumUp: (count: number) => string): Finding[] {
  const isFine = ({ level }: Finding): boolean => level === "ok";
  return [...findings.filter((each) => !isFine(each)), ...folded(findings.filter(isFine), 0, sumUp)];
}

export function listing(level: Finding["level"], names: string[], sentence: (list: string) => string): Finding {
  const text = sentence(names.join(", "));
  if (names.length <= FEW) return { level, text };
  return { level, text, brief: sentence(`${names.slice(0, FEW).join(", ")} and ${numeral(names.length - FEW)} more`) };
}
