import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { isDamage, messageOf } from "../lib/errors.ts";
import { inodesOf, realPath } from "../lib/files.ts";
import { objectOf, parseJson, textOf } from "../lib/json.ts";
import { type Problem, problem } from "../problems/problems.ts";
import { copiesIn } from "./files.ts";

/**
 * Remembers that the database is damaged, until the file is replaced or a check passes. A damaged file cannot be
 * trusted with that, so it is a small file beside it, which both threads and the commands share.
 */
export class DamageNote {
  private readonly path: string;
  /** The note, kept in memory when it could not be written to disk. */
  private unwritten: string | null = null;

  constructor(
    private readonly database: string,
    private readonly backupFolder?: string | undefined,
  ) {
    this.path = `${realPath(database)}.fault`;
  }

  /** Null if no damage is known. */
  problem(): Problem | null {
    const { inode, detail, backup } = objectOf(parseJson(this.read()));
    return inode === inodesOf(this.database) ? problem("database_damaged", String(detail), textOf(backup)) : null;
  }

  raise(detail: string): Problem {
    const [backup = null] = copiesIn(this.backupFolder, this.database);
    const note = JSON.stringify({ inode: inodesOf(this.database), detail, backup });
    try {
      if (note !== this.read()) {
        // Made anew, because a command under sudo may have left one that the service cannot write to.
        this.clear();
        writeFileSync(this.path, note, { flag: "wx" });
      }
    } catch {
      this.unwritten = note;
    }
    return problem("database_damaged", detail, backup);
  }

  /** Raises the problem if this error is damage. Otherwise it returns null. */
  meet(error: unknown): Problem | null {
    return isDamage(error) ? this.raise(messageOf(error)) : null;
  }

  /**
   * Runs a query that its caller can do without. If the query meets damage, that is noted and `fallback` is returned.
   */
  orElse<Result>(query: () => Result, fallback: Result): Result {
    try {
      return query();
    } catch (error) {
      if (!this.meet(error)) throw error;
      return fallback;
    }
  }

  clear(): void {
    this.unwritten = null;
    rmSync(this.path, { force: true });
  }

  private read(): string {
    try {
      return this.unwritten ?? readFileSync(this.path, "utf8");
    } catch {
      return "";
    }
  }
}
