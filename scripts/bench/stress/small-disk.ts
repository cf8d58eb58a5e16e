// Everything that writes much, first with too little room and then with enough, while webhooks arrive. It mounts a
// tmpfs, and so needs root.

import { execFile, execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { freeBytesIn } from "../../../src/lib/room.ts";
import { fileSize } from "../../../src/lib/text.ts";
import { Server, type Site, until } from "../rig.ts";
import { buildLargeMirror } from "./large-mirror.ts";
import { record, slowestDuring } from "./measure.ts";

const REVIEWS = 10_000;
const FREE_BYTES = { "too little room": 60e6, "enough room": 200e6 };
const TO_FREE = /free at least [\d,.]+ [MG]B/;
const SORT = "SELECT a.record FROM reviews a, (SELECT id FROM reviews LIMIT 8) b ORDER BY a.content, b.id";

export async function smallDisk(site: Site): Promise<void> {
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=400m", "tmpfs", site.folder]);
  // Ahead of the listener that removes the folder.
  process.prependListener("exit", () => execFileSync("umount", ["--lazy", site.folder]));
  await site.configure();
  await buildLargeMirror(site, REVIEWS);
  await runCommands(site);
  await upgrade(site);
  record("partial files left", readdirSync(site.folder).filter((name) => name.includes(".partial")).length, 0, "files");
}

function leaveFree({ folder }: Site, bytes: number): void {
  const ballast = join(folder, "ballast");
  rmSync(ballast, { force: true });
  execFileSync("fallocate", ["--length", String(Math.max(1, freeBytesIn(folder) - bytes)), ballast]);
}

/** Throws unless the command ends well, or says how much to free. */
async function run(site: Site, room: string, ...words: string[]): Promise<void> {
  const [program = "", ...args] = site.command.flatMap((word) => (word === "serve" ? words : word));
  const free = [freeBytesIn(site.folder)];
  const watcher = setInterval(() => free.push(freeBytesIn(site.folder)), 5);
  const outcome = await new Promise<string>((resolve, reject) =>
    execFile(program, args, (error, _, stderr) => {
      const refusal = TO_FREE.exec(stderr);
      if (!error) resolve("ended well");
      else if (refusal) resolve(`refused: ${refusal[0]}`);
      else reject(error);
    }),
  );
  clearInterval(watcher);
  const [before, least] = [free[0] as number, Math.min(...free)].map(fileSize);
  const name = words.includes("--salvage") ? "salvage" : words[0];
  console.log(`${name}, with ${room}: ${outcome} (${before} free before, ${least} at least)`);
}

async function runCommands(site: Site): Promise<void> {
  const copy = join(site.folder, "copy.db");
  const server = await site.start();
  for (const [room, bytes] of Object.entries(FREE_BYTES)) {
    const slowest = await slowestDuring(site, async () => {
      for (const words of [
        ["forget", "--author", "reviewer 4242", "--yes"],
        ["query", SORT],
        ["backup", copy, "--force"],
      ]) {
        leaveFree(site, bytes);
        await run(site, room, ...words);
      }
    });
    record(`the slowest answer, with ${room}`, slowest, 5000);
  }
  // These two refuse to run beside the service, so no webhook can arrive meanwhile.
  await server.stop();
  for (const [room, bytes] of Object.entries(FREE_BYTES)) {
    for (const source of ["--salvage", copy]) {
      leaveFree(site, bytes);
      await run(site, room, "restore", source);
    }
  }
}

async function upgrade(site: Site): Promise<void> {
  for (const name of readdirSync(site.folder)) if (name.includes(".db")) rmSync(join(site.folder, name));
  new Sqlite(site.database).exec(readFileSync("test/fixtures/format-3.sql", "utf8")).close();
  site.fillEvents(3 * REVIEWS);
  leaveFree(site, FREE_BYTES["too little room"]);
  const server = await new Server(site.command, site.port, site.folder).listening();
  const slowest = await slowestDuring(site, async () => {
    await until(async () => TO_FREE.test(await site.ask("/v1/status").catch(() => "")), "the upgrade to refuse", 250);
    console.log("upgrade, with too little room: refused");
    rmSync(join(site.folder, "ballast"));
    await site.workersStarted();
    console.log("upgrade, with enough room: ended well");
  });
  record("the slowest answer during the upgrade", slowest, 5000);
  await server.stop();
}
