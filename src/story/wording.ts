// A story in words, for both the page and the terminal.
import type { Fate, Step } from "./schema.ts";

/** "change 12, review.created". */
export function headingOf({ kind, id, type }: Step): string {
  if (kind === "read") return kind;
  return `${id === null ? kind : `${kind} ${id}`}, ${type}`;
}

/** With a destination for each shop most have the same fate, so those share a line. */
export function fateLines(fates: Fate[]): { outcome: Fate["outcome"]; line: string }[] {
  const byText = new Map<string, Fate[]>();
  for (const fate of fates) byText.set(fate.text, [...(byText.get(fate.text) ?? []), fate]);
  return [...byText].map(([text, same]) => ({
    outcome: same[0]?.outcome ?? "unknown",
    line: `${same.map(({ destination }) => destination).join(", ")}: ${text}`,
  }));
}
