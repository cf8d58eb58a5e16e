// Runs and judges one seed, and tells what led up to a failure.

import { stamp } from "./calendar.ts";
import { draw } from "./draw.ts";
import { judge } from "./judge.ts";
import { mailboxOf } from "./messages.ts";
import { run } from "./run.ts";

/** The faults, and what concerns the complaint's reader and subject. */
function storyOf(seen, { reader, subject, at: until = Infinity }) {
  const lines = seen.story.filter(
    ({ line, isFault }) =>
      isFault ||
      line.startsWith(`${subject}:`) ||
      line.startsWith(`${seen.readers.get(reader)?.sharesWith ?? reader} `) ||
      / opens, |archived/.test(line),
  );
  const { items = [], reports = [], problems = [] } = reader ? mailboxOf(seen.readers.get(reader), seen) : {};
  const received = [...items, ...reports, ...problems]
    .filter((each) => (each.subject ?? each.name) === subject)
    .filter(({ status }, index, all) => status === 200 || status !== all[index - 1]?.status)
    .map(({ at, status, title, name, shop = "" }) => ({
      at,
      line: `→ ${reader} answers ${status} to "${title ?? name}" ${shop}`,
    }));
  return [...lines, ...received]
    .filter(({ at }) => at <= until)
    .sort((a, b) => a.at - b.at)
    .map(({ at, line }) => `  ${stamp(at)}  ${line}`);
}

/** Empty if the seed passes. */
export function failureOf(seed, seen) {
  const complaints = judge(seen);
  if (complaints.length === 0) return "";
  const said = complaints.map(
    ({ reader, subject, says }) => `  ${[subject && `${subject}:`, reader, says].filter(Boolean).join(" ")}`,
  );
  const more = said.length > 3 ? [`  … and ${said.length - 3} more`] : [];
  const story = storyOf(seen, complaints[0]);
  return [`seed ${seed} fails:`, ...said.slice(0, 3), ...more, "The story of the first:", ...story].join("\n");
}

export async function simulate(seed, keepAs = undefined) {
  const seen = await run(draw(seed), keepAs);
  return { seen, failure: failureOf(seed, seen) };
}
