import type { Site } from "../rig.ts";
import { buildLargeMirror } from "./large-mirror.ts";
import { record, timed } from "./measure.ts";

const REVIEWS = 200_000;
const ROUNDS = 101;

const median = (times: number[]): number => times.sort((a, b) => a - b)[times.length >> 1] ?? Number.NaN;

export async function pages(site: Site): Promise<void> {
  await buildLargeMirror(site, REVIEWS);
  const server = await site.start();
  for (const filter of ["", "&location=7001"]) {
    const first = `/v1/reviews?limit=100${filter}`;
    const last = `${first}&after=${await lastFullPage(site, filter)}`;
    const atStart: number[] = [];
    const atEnd: number[] = [];
    // The two take turns, so that other work on the machine slows both alike.
    for (let round = 0; round < ROUNDS; round++) {
      atStart.push(await timed(() => site.ask(first)));
      atEnd.push(await timed(() => site.ask(last)));
    }
    const [start, end] = [median(atStart), median(atEnd)];
    console.log(`${first}: ${start.toFixed(1)} ms at the start, ${end.toFixed(1)} ms at the end`);
    record(`the last page against the first${filter && ", at one location"}`, (100 * end) / start, 150, "%");
  }
  await server.stop();
}

/** Walks the whole list, and returns the cursor of its last page of 1,000 rows. */
async function lastFullPage(site: Site, filter: string): Promise<string> {
  let found = "";
  for (let after = ""; ; ) {
    const { data, next } = JSON.parse(await site.ask(`/v1/reviews?limit=1000${filter}${after && `&after=${after}`}`));
    if (data.length < 1000) return found;
    [found, after] = [after, next];
  }
}
