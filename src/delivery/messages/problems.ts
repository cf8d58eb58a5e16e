import type { ProblemRow } from "../../store/schema.ts";
import { type Message, message, words } from "./message.ts";

export function describeProblem({ type, code, problem, remedy }: ProblemRow): Message {
  return type === "problem.raised"
    ? message(`Problem: ${words(code)}`, [problem, `What to do: ${remedy}`], null, true)
    : message(`Cleared: ${words(code)}`, ["This is over, and needs nothing more from you.", `It was: ${problem}`]);
}
