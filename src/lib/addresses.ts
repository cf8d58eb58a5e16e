// Reads mail addresses as people type them, and as mail programs copy them.

export interface Mailbox {
  name: string;
  address: string;
}

const WORD = String.raw`[^\s@<>()[\],;:"“”.]+`;
const ADDRESS = String.raw`(?:mailto:)?(${WORD}(?:\.${WORD})*@${WORD}(?:\.${WORD})*)`;
/** Outlook does not quote "Lee, Ann". What comes before such a comma must not be an address that has lost its @. */
const NAME = String.raw`["“](?:\\.|[^"”\\])*["”]|(?![^\s,]+\.\w+ *,)(?:[^@<>;\n]| @ )*?`;
const FORMS = [
  String.raw`()'?${ADDRESS}'? *< *(?:mailto:)?\2 *>`,
  String.raw`(${NAME}) *[<([] *${ADDRESS} *[>)\]]`,
  `()'${ADDRESS}'`,
  `()"${ADDRESS}"`,
  String.raw`()${ADDRESS}(?=$|[\s,;])(?! *<)`,
].map((form) => new RegExp(String.raw`^${form}[\s,;]*`, "i"));

/** Empty unless the whole text is addresses, so that none is ever dropped in silence. */
export function mailboxesIn(text: string): Mailbox[] {
  let rest = text
    .replace(/\p{Cf}/gu, "")
    .replace(/[^\S\n]+/g, " ")
    .replace(/^[\s,;]+/, "");
  const found: Mailbox[] = [];
  while (rest) {
    const [whole, name = "", address = ""] = FORMS.map((form) => form.exec(rest)).find(Boolean) ?? [];
    if (!whole) return [];
    found.push({ name: name.replace(/^["“](.*)["”]$/, "$1").replace(/\\(.)/g, "$1"), address });
    rest = rest.slice(whole.length);
  }
  return found;
}
