// Formats text, numbers and times for people to read.
import ms from "ms";

const graphemes = new Intl.Segmenter();

/** One line that is safe on a terminal: no control characters, and nothing that reorders what follows. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]+/gu, " ");
}

/** Cuts between characters, so that the result and its ellipsis have a `size` of at most `limit`. */
export function shorten(text: string, limit: number, size = (part: string): number => part.length): string {
  if (size(text) <= limit) return text;
  let room = limit - size("…");
  let kept = "";
  for (const { segment } of graphemes.segment(text.slice(0, limit))) {
    room -= size(segment);
    if (room < 0) break;
    kept += segment;
  }
  return `${kept}…`;
}

export function numeral(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

/** "1 read", "2,000 reads". */
export function counted(count: number, singular: string, plural = `${singular}s`): string {
  return `${numeral(count)} ${count === 1 ? singular : plural}`;
}

/** "3 minutes". */
export function duration(milliseconds: number): string {
  return ms(Math.max(milliseconds, 1000), { long: true });
}

/** "12.3 MB", "82 GB". */
export function fileSize(bytes: number): string {
  const [value, unit] = bytes >= 1e9 ? [bytes / 1e9, "GB"] : [bytes / 1e6, "MB"];
  return `${value.toLocaleString("en-US", { maximumFractionDigits: 1 })} ${unit}`;
}

/** As one argument of a command that someone will paste. */
export function shellWord(text: string): string {
  return /^[\w.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Adds an instance's name to the commands in a remedy. Without it, they would act on the default instance. */
export function forInstance(name: string | undefined, text: string): string {
  if (name === undefined) return text;
  return text
    .replace(/`listingsd (?!--name)/g, `\`listingsd --name ${name} `)
    .replace(/(`systemctl \w+ listingsd)`/g, `$1-${name}\``);
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** "2026-07-15 09:00:00", in UTC. */
export function moment(at: string): string {
  return at.slice(0, 19).replace("T", " ");
}

export function relative(at: string | null, now: string): string {
  if (at === null) return "never";
  const ago = Date.parse(now) - Date.parse(at);
  return ago >= 0 ? `${duration(ago)} ago` : `in ${duration(-ago)}`;
}

/** "syncStatus" and "REQUIRING_ACTION" as a person would write them. */
export function codeInWords(code: string): string {
  return code
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_.-]/g, " ")
    .toLowerCase();
}

/** As SQLite's `lower` and NOCASE do it: only A to Z. */
export function lowerAscii(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** JSON itself escapes only the first 32 control characters. */
export function printableJson(value: unknown): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^ -~]/g, (character) =>
    printable(character) === character ? character : escaped(character),
  );
}

/** Copying and pasting leaves no-break spaces, invisible marks and separate accents behind. */
export function cleaned(text: string): string {
  return text
    .normalize()
    .replace(/\p{Cf}/gu, "")
    .replace(/[^\S\n]+/g, " ")
    .trim();
}
