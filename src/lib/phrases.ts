// Finds whole words and phrases in a text, whatever their case and accents. A phrase is never run as a pattern.

const ACCENTS = /[\u0300-\u036f]/g;
/** These are written with no spaces between words, so each character counts as a word. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{Extended_Pictographic}]/gu;
const WORD = /\p{Extended_Pictographic}|[\p{L}\p{N}][\p{L}\p{N}\p{M}]*\*?/gu;

/** Letters with a stroke, which Unicode does not take apart as it does those with an accent. */
const UNSTROKED: Record<string, string> = { Ø: "O", Ł: "L", Đ: "D" };

/** In capitals, which also makes "ß" and "ss" alike. A `*` that ends a word stays with it. */
export function wordsIn(text: string): string[] {
  const plain = text.normalize("NFKD").replace(ACCENTS, "").toUpperCase();
  const spaced = plain.replace(/[ØŁĐ]/g, (letter) => UNSTROKED[letter] as string).replace(UNSPACED, " $& ");
  return spaced.match(WORD) ?? [];
}

function fits(wanted: string, word = ""): boolean {
  return wanted.endsWith("*") ? word.startsWith(wanted.slice(0, -1)) : word === wanted;
}

/** Returns a function that gives those of the phrases that a text has, as they were spelled here. */
export function phraseFinder(phrases: readonly string[]): (text: string) => string[] {
  const byInitial = new Map<string | undefined, { phrase: string; wanted: string[] }[]>();
  for (const phrase of phrases) {
    const wanted = wordsIn(phrase);
    const initial = wanted[0]?.[0];
    byInitial.set(initial, [...(byInitial.get(initial) ?? []), { phrase, wanted }]);
  }
  return (text) => {
    const words = wordsIn(text.replaceAll("*", " "));
    const found = new Set<string>();
    for (const [start, word] of words.entries())
      for (const { phrase, wanted } of byInitial.get(word[0]) ?? [])
        if (wanted.every((each, offset) => fits(each, words[start + offset]))) found.add(phrase);
    return [...found];
  };
}
