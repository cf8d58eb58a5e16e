import { closeSync, openSync, statSync, writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { Random } from "../../../src/sandbox/provider/random.ts";
import { Server, type Site } from "../rig.ts";
import { buildLargeMirror, LARGE_MIRROR_REVIEWS } from "./large-mirror.ts";
import { record, timed } from "./measure.ts";

const PAGE_BYTES = 4096;
const BAD_PAGES = 50;
/** The first pages hold the list of tables and each table's root. Losing one would leave little to copy. */
const SPARED_PAGES = 100;

export async function salvage(site: Site): Promise<void> {
  await buildLargeMirror(site);
  const random = new Random("salvage");
  const pages = statSync(site.database).size / PAGE_BYTES;
  const descriptor = openSync(site.database, "r+");
  for (let count = 0; count < BAD_PAGES; count++) {
    const page = SPARED_PAGES + random.below(pages - SPARED_PAGES);
    writeSync(descriptor, Buffer.alloc(PAGE_BYTES, 0xa5), 0, PAGE_BYTES, page * PAGE_BYTES);
  }
  closeSync(descriptor);

  const words = site.command.flatMap((word) => (word === "serve" ? ["restore", "--salvage"] : word));
  let megabytes = 0;
  const durationMs = await timed(async () => {
    const command = new Server(words, 0, site.folder);
    while (command.child.exitCode === null && command.child.signalCode === null) {
      // A process that has just ended has no figure.
      megabytes = command.megabytes("VmHWM") || megabytes;
      await delay(20);
    }
    if (command.child.exitCode !== 0) throw new Error("the salvage failed");
  });
  record("salvage of 100,000 reviews", durationMs, 60_000);
  record("salvage, peak memory", megabytes, 250, "MB");
  const saved = site.value("SELECT count(*) FROM reviews WHERE id GLOB 'large-*'");
  console.log(`reviews lost to ${BAD_PAGES} bad pages of ${pages}: ${LARGE_MIRROR_REVIEWS - saved}`);
}
