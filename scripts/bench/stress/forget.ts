import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Site } from "../rig.ts";
import { buildLargeMirror } from "./large-mirror.ts";
import { record, slowestDuring, timed } from "./measure.ts";

export async function forget(site: Site): Promise<void> {
  await buildLargeMirror(site);
  const server = await site.start();
  const [program = "", ...args] = site.command.flatMap((word) =>
    word === "serve" ? ["forget", "--author", "reviewer 4242", "--yes"] : word,
  );
  let tookMs = 0;
  const slowest = await slowestDuring(site, async () => {
    tookMs = await timed(() => promisify(execFile)(program, args));
  });
  const erased = site.value("SELECT count(*) FROM forgotten_reviews WHERE stage = 'erased'");
  if (erased !== 10) throw new Error(`${erased} of the author's ten reviews were erased`);
  record("a forget at 100,000 reviews", tookMs, 60_000);
  record("the slowest answer meanwhile", slowest, 5000);
  record("the service's peak memory", server.megabytes("VmHWM"), 250, "MB");
  await server.stop();
}
