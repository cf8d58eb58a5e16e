export type Cell = string | number | null;

/** What a query gives. */
export interface Table {
  columns: string[];
  rows: Cell[][];
}

export function objectsIn({ columns, rows }: Table): Record<string, Cell>[] {
  return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index] ?? null])));
}
