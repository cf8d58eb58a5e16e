import { statSync } from "node:fs";
import { dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf, OperatorError } from "../lib/errors.ts";
import { sizeOf } from "../lib/files.ts";
import { StagedFile } from "../lib/replace-file.ts";
import { requireRoom } from "../lib/room.ts";
import { scrubEvent } from "../provider/scrub.ts";
import { INSERT_EVENT, type InboxFile, openInbox } from "./inbox-file.ts";

/**
 * Erases forgotten reviews from the inbox file, by putting a scrubbed copy in its place. Unlike a VACUUM, the copy can
 * be made a batch at a time, with webhooks answered in between.
 */
export class InboxPurger {
  private turn: Promise<unknown> = Promise.resolve();
  private isStopped = false;

  constructor(private readonly file: InboxFile) {}

  /** Resolves once the file holds nothing of any review that has been forgotten so far. */
  purge(): Promise<void> {
    const purged = this.turn.then(() => (this.file.hasUnpurged() ? this.replaceFile() : undefined));
    this.turn = purged.catch(() => {});
    return purged;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await this.turn;
  }

  private async replaceFile(): Promise<void> {
    const { file } = this;
    const ids = new Set(file.forgotten);
    let staged: StagedFile | undefined;
    try {
      staged = new StagedFile(file.path, { mode: statSync(file.path).mode });
      const copy = openInbox(staged.path);
      try {
        const insert = copy.prepare(INSERT_EVENT);
        const copyBatchAfter = copy.transaction((after: number): number => {
          const batch = file.after(after);
          for (const { id, token, receivedAt, bytes } of batch)
            insert.run(id, token, receivedAt, scrubEvent(bytes, ids));
          return batch.at(-1)?.id ?? file.lastId;
        });
        // There is no pause between the last batch and the swap, so no event can arrive in between.
        for (let copied = 0; copied < file.lastId; copied = copyBatchAfter(copied)) {
          await nextTurn();
          requireRoom(dirname(file.path), sizeOf(file.path) - sizeOf(staged.path));
          if (this.isStopped) throw new Error("the service is stopping");
        }
        file.replaceWith(staged, copy, ids);
      } finally {
        copy.close();
      }
    } catch (error) {
      if (error instanceof OperatorError) throw error;
      throw new OperatorError(
        `cannot rewrite ${file.path} (${messageOf(error)}), so it still holds the review: ` +
          "check that there is room for a copy beside it, then run `listingsd forget` again",
      );
    } finally {
      staged?.discard();
    }
  }
}
