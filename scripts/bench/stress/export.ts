import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { SECOND } from "../../../src/lib/clock.ts";
import { numeral } from "../../../src/lib/text.ts";
import { LARGE, largeAccount, ROOMY_PLAN, type Size } from "../large-account.ts";
import { BINARY, Server, Site, standIn } from "../rig.ts";
import { alertsWorkedOut } from "./alerts.ts";
import { proportionalMegabytes, record } from "./measure.ts";
import { SMALL } from "./memory.ts";

const JOIN = "SELECT a.id, a.content, b.content FROM reviews a, reviews b";
const JOIN_MS = 8 * SECOND;

/** A database of that size in today's format, with no service running. */
async function upgradedSite(size: Size): Promise<Site> {
  const site = new Site();
  const { rest, key } = await largeAccount(size, site.database);
  await site.configure({ provider: { url: await standIn(rest.fetch), key, ...ROOMY_PLAN } });
  const server = new Server(site.command, site.port, site.folder);
  await alertsWorkedOut(site);
  await server.stop();
  return site;
}

function megabytesWithChildren(pid: number): number {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
    return children.reduce((sum, child) => sum + megabytesWithChildren(Number(child)), proportionalMegabytes(pid));
  } catch {
    // It has just ended.
    return 0;
  }
}

/** The peak of `query --csv` and its child together. With `stopAfterMs`, it is ended then. */
async function peakOf(site: Site, sql: string, stopAfterMs?: number): Promise<number> {
  const [program = "", ...args] = site.command.flatMap((word) => (word === "serve" ? ["query", "--csv", sql] : word));
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"], timeout: stopAfterMs });
  const closed = once(child, "close");
  const startedAt = performance.now();
  let [peak, bytes] = [0, 0];
  child.stdout.on("data", (chunk) => {
    bytes += chunk.length;
  });
  for (; child.exitCode === null && child.signalCode === null; await delay(20))
    peak = Math.max(peak, megabytesWithChildren(Number(child.pid)));
  const [exitCode] = await closed;
  if (!stopAfterMs && exitCode !== 0) throw new Error("the export failed");
  console.log(`${numeral(Math.round(bytes / 1e6))} MB of CSV in ${numeral(performance.now() - startedAt)} ms`);
  return Math.round(peak);
}

/** Runs the manual's spreadsheet recipe at two sizes, and then two queries that would never end. */
export async function exportReviews(): Promise<void> {
  if (!BINARY) return console.log("export: not measured, as LISTINGSD_BENCH_BINARY is not set");
  const recipe = /## Every review in a spreadsheet.*?--csv "(.*?)"/s.exec(readFileSync("docs/recipes.md", "utf8"))?.[1];
  if (!recipe) throw new Error("docs/recipes.md no longer has the spreadsheet recipe");
  const smallPeak = await peakOf(await upgradedSite(SMALL), recipe);
  const site = await upgradedSite(LARGE);
  const largePeak = await peakOf(site, recipe);
  record("the spreadsheet of 20,000 reviews", smallPeak, 150, "MB");
  record("the spreadsheet of 200,000 reviews", largePeak, 150, "MB");
  record("the larger peak, as a share of the smaller", (100 * largePeak) / smallPeak, 120, "%");
  record("a join with no condition", await peakOf(site, JOIN, JOIN_MS), 250, "MB");
  record("the same, sorted", await peakOf(site, `${JOIN} ORDER BY a.content || b.content`, JOIN_MS), 250, "MB");
}
