// The one way in which a file is made or replaced. Whenever the process stops, the path holds the old file or the new.
import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, linkSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DAY } from "./clock.ts";
import { openDamaged } from "./damaged-sqlite.ts";
import { codeOf } from "./errors.ts";
import { giveToOwnerOf, syncToDisk, useAndClose } from "./files.ts";

/** SQLite applies a journal to whichever file has the matching name, even if that file has since been replaced. */
const JOURNALS = ["-wal", "-journal"];
const COMPANIONS = [...JOURNALS, "-shm"];

const STAGED_NAME = /\.listingsd-(\d+)-[0-9a-f]{8}\.partial(-wal|-journal|-shm)?$/;

interface ReplaceOptions {
  mode?: number;
  /** Where the old file stays. Without this, it is gone. */
  keepAs?: string | undefined;
}

/** Has `build` fill an empty file beside `target`, and then puts that file in its place. */
export function replaceFile<Result>(
  target: string,
  build: (staged: string) => Result,
  options?: ReplaceOptions,
): Result {
  const staged = new StagedFile(target, options);
  try {
    const result = build(staged.path);
    staged.putInPlace();
    return result;
  } finally {
    staged.discard();
  }
}

/** An empty file beside the one that it will replace, for work that takes several steps. Call `discard` at the end. */
export class StagedFile {
  readonly path: string;

  constructor(
    private readonly target: string,
    private readonly options: ReplaceOptions = {},
  ) {
    this.path = `${target}.listingsd-${process.pid}-${randomBytes(4).toString("hex")}.partial`;
    removeAbandoned(target);
    writeFileSync(this.path, "", { flag: "wx", mode: this.mode });
  }

  private get mode(): number {
    return this.options.mode ?? 0o640;
  }

  /** SQLite must have neither file open. */
  putInPlace(): void {
    const { path, target } = this;
    chmodSync(path, this.mode);
    giveToOwnerOf(target, path);
    syncToDisk(path);
    retire(target, this.options.keepAs);
    syncToDisk(dirname(target));
    renameSync(path, target);
    syncToDisk(dirname(target));
  }

  /** Removes whatever was not put in place. */
  discard(): void {
    for (const suffix of [...COMPANIONS, ""]) rmSync(this.path + suffix, { force: true });
  }
}

/** Leaves the old file at its path, with nothing beside it that SQLite could apply to the new one. */
function retire(target: string, keepAs: string | undefined): void {
  const present = (suffixes: string[]): string[] => suffixes.filter((suffix) => existsSync(target + suffix));
  if (present(JOURNALS).length > 0) foldInJournal(target);
  if (keepAs) for (const suffix of present(["", ...JOURNALS])) linkSync(target + suffix, keepAs + suffix);
  for (const suffix of present(COMPANIONS)) rmSync(target + suffix);
}

function foldInJournal(path: string): void {
  try {
    useAndClose(openDamaged(path), (sqlite) => {
      sqlite.pragma("locking_mode = EXCLUSIVE");
      sqlite.pragma("wal_checkpoint(TRUNCATE)");
    });
  } catch (error) {
    // A sound file would be left without its latest rows. One that is lost or unreadable has nothing more to lose.
    if (/^SQLITE_(BUSY|FULL|IOERR_(WRITE|FSYNC))/.test(codeOf(error))) throw error;
  }
}

/** Removes what killed processes have left in the target's folder. */
export function removeAbandoned(target: string): void {
  const folder = dirname(target);
  for (const name of readdirSync(folder)) {
    const pid = Number(STAGED_NAME.exec(name)?.[1]);
    if (!pid) continue;
    const path = join(folder, name);
    try {
      // A dead process's id is given out again, in a container at every start, so the id alone does not show that it lives.
      const isOwnLeftover = pid === process.pid && path.startsWith(`${target}.`);
      if (isOwnLeftover || !isRunning(pid) || statSync(path).mtimeMs < Date.now() - DAY) rmSync(path);
    } catch {
      // Another user's leftover in a shared folder is no reason to fail.
    }
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
