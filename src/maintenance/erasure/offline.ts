import { existsSync } from "node:fs";
import { copiesBeside, inboxPathOf, refuseForeign } from "../../db/files.ts";
import { openStore } from "../../db/open.ts";
import { refuseWhileOlderRuns } from "../../db/spill.ts";
import type { Store } from "../../db/store.ts";
import { InboxFile, InboxInUse, inboxRebuilt } from "../../inbox/inbox-file.ts";
import { InboxPurger } from "../../inbox/purger.ts";
import { systemClock as clock } from "../../lib/clock.ts";
import { isDamage, isLocked, messageOf, OperatorError } from "../../lib/errors.ts";
import { giveToOwnerOf, realPath } from "../../lib/files.ts";
import { createLogger } from "../../lib/log.ts";
import { Pulse } from "../../lib/threads.ts";
import type { Problem } from "../../problems/problems.ts";
import { databaseReplaced, leapIfBehind, memoOf, setAsideForeignWal } from "../continuity.ts";
import { Eraser, type ForgetAnswer, type ForgetRequest } from "./eraser.ts";

/** Works on the files themselves. Resolves to null if the service is running, and so has to be asked. */
export async function forgetWhileStopped(
  database: string,
  request: ForgetRequest,
  backupFolder?: string,
): Promise<ForgetAnswer | null> {
  if (!existsSync(database))
    throw new OperatorError(`there is no database at ${database}: check the path and your permissions`);
  if (!existsSync(inboxPathOf(database))) refuseForeign(database);
  refuseWhileOlderRuns(database);
  const incidents: Problem[] = [];
  const copiesBefore = copiesBeside(realPath(database));
  let file: InboxFile;
  try {
    file = new InboxFile(database, clock, (rebuilt) => incidents.push(inboxRebuilt(rebuilt)));
  } catch (error) {
    if (error instanceof InboxInUse) return null;
    throw error;
  }

  let store: Store | undefined;
  try {
    giveToOwnerOf(database, file.path, `${file.path}-wal`);
    const { memo } = file.notes;
    const pulse = new Pulse();
    setAsideForeignWal(database, memo, clock.now());
    store = openStore(database, { clock, pulse, log: createLogger(clock, { write() {} }) });
    // The announcement is a change, whose id must be one that no consumer has seen.
    if (leapIfBehind(store, memo)) incidents.push(databaseReplaced("is new, or older than the one last used"));

    const purger = new InboxPurger(file);
    const inbox = { keepForgotten: async (ids: string[]) => file.forget(ids), purgeInbox: () => purger.purge() };
    const eraser = new Eraser({ store, pulse, inbox, backupFolder });
    eraser.catchUpWith([...file.forgotten]);
    return await eraser.forget(request);
  } catch (error) {
    if (isLocked(error))
      throw new OperatorError("another program holds the database's write lock: close it and try again");
    if (!isDamage(error)) throw error;
    throw new OperatorError(
      `${database} is damaged (${messageOf(error)}): put it right first, with \`listingsd restore --salvage\` or a backup`,
    );
  } finally {
    file.noteIncidents(incidents);
    if (store) file.note({ memo: memoOf(store) });
    store?.close();
    file.close();
    const made = copiesBeside(realPath(database)).filter((copy) => !copiesBefore.includes(copy));
    giveToOwnerOf(database, ...made);
  }
}
