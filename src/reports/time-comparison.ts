// Stored times have a T where SQLite's datetime() has a space. Compared as text, every time of that day is the later.

const TEXT_OR_COMMENT = /'[^']*'|--[^\n]*|\/\*.*?\*\//gs;
const SPACED_TIME = /\bdatetime\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\bcurrent_timestamp\b/gi;
/** Each such time has become a §. Two of them compare correctly. */
const COMPARED =
  /[\w)"`\]]\s*(?:(?<!-|->)[<>]=?|\bbetween)\s*§|§\s*[<>]=?\s*[a-z_"`[]|[\w)"]\s+between\s+\S+\s+and\s+§/i;

/** A sentence, if this SQL seems to compare a stored time with one from `datetime`. */
export function timeComparisonIn(sql = ""): string[] {
  const bare = sql
    .replace(TEXT_OR_COMMENT, (found) => (found.startsWith("'") ? "''" : " "))
    .replace(SPACED_TIME, "§")
    .replace(/§\s+not\b/gi, "§");
  if (!COMPARED.test(bare)) return [];
  const [, given = "'now'"] = /\bdatetime\s*\(\s*('[^']*'(?:\s*,\s*'[^']*')*)\s*\)/i.exec(sql) ?? [];
  return [
    "compares a time with datetime() or CURRENT_TIMESTAMP, which can be wrong by up to a day, as stored times have a T: " +
      `write strftime('%Y-%m-%dT%H:%M:%fZ', ${given}) instead`,
  ];
}
