import { FULL_PAGE, judgeDescending, judgePageSize, type Page, pageOf, SMALL_PAGE, timeOf } from "./answers.ts";
import { CONFIRMED, differs, type Tell, unclear } from "./assumptions.ts";
import type { Query, Reader, Reading } from "./reader.ts";

interface Wording {
  first: number;
  asArray: boolean;
}

/** In the order that the service tries them. */
const WORDINGS: Wording[] = [FULL_PAGE, SMALL_PAGE].flatMap((first) => [
  { first, asArray: false },
  { first, asArray: true },
]);

/** The rollup, in a wording that the provider accepts. */
export interface Rollup {
  /** The first page, newest first and with no filter. */
  newest: Page;
  read(query: Query, order?: "NEWEST_FIRST" | "LAST_RESPONDED"): Promise<Reading>;
}

function readerIn(reader: Reader, { first, asArray }: Wording): Rollup["read"] {
  return (query, order = "NEWEST_FIRST") => {
    const sortOrder = asArray ? JSON.stringify([order]) : order;
    return reader.read("/rollup_interactions", "rollupInteractions", { tag: "all", sortOrder, first, ...query });
  };
}

const orderOf = ({ data }: Reading) => judgeDescending(pageOf(data).nodes.map(timeOf));

/** Finds the wording that works, and judges the page size and the order on the way. Null if none does. */
export async function openRollup(reader: Reader, tell: Tell): Promise<Rollup | null> {
  for (let wording of WORDINGS) {
    let reading = await readerIn(reader, wording)({});
    if (reading.failure?.isRefusal && wording !== WORDINGS.at(-1)) continue;
    if (reading.failure) {
      tell("review_page", unclear(`the rollup failed with ${reading.failure.summary}`));
      break;
    }
    // A spelling can be accepted and still not be understood.
    if (!wording.asArray && orderOf(reading).result === "differs") {
      const other = { ...wording, asArray: true };
      const second = await readerIn(reader, other)({});
      if (orderOf(second).result === "confirmed") [wording, reading] = [other, second];
    }
    const order = orderOf(reading);
    tell("review_page", wording.first === FULL_PAGE ? judgePageSize(reading) : differs("that size was refused"));
    if (wording.asArray) tell("sort_wording", differs("it takes a JSON array"));
    else tell("sort_wording", order.result === "differs" ? unclear("it was accepted, but did not sort") : CONFIRMED);
    tell("newest_first", order);
    return { newest: pageOf(reading.data), read: readerIn(reader, wording) };
  }
  return null;
}
