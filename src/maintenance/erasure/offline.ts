import { copiesBeside } from "../../db/files.ts";
import { openStore, openUpToDate } from "../../db/open.ts";
import { Store } from "../../db/store.ts";
import { InboxFile, InboxInUse } from "../../inbox/inbox-file.ts";
import { InboxPurger } from "../../inbox/purger.ts";
import { systemClock } from "../../lib/clock.ts";
import { isDamage, isLocked, messageOf, OperatorError } from "../../lib/errors.ts";
import { giveToOwnerOf, realPath, useAndClose } from "../../lib/files.ts";
import { createLogger } from "../../lib/log.ts";
import { Pulse } from "../../lib/threads.ts";
import type { Problem } from "../../problems/problems.ts";
import { describeDatabase, leapIfBehind, setAsideForeignWal } from "../continuity.ts";
import { answerFor, Eraser, type ForgetAnswer, type ForgetRequest, reviewsMeant } from "./eraser.ts";

/**
 * Carries out `forget` on the files themselves. Resolves to null if there is something to erase and the service is
 * running, in which case the caller must ask the service.
 */
export async function forgetWhileStopped(
  database: string,
  request: ForgetRequest,
  backupFolder?: string,
): Promise<ForgetAnswer | null> {
  try {
    const found = useAndClose(openUpToDate(database), (sqlite) => {
      const store = new Store(sqlite, systemClock);
      // Looking changes nothing, so it needs neither the service nor its lock.
      return request.erase ? null : answerFor(store, reviewsMeant(store, request), backupFolder);
    });
    return found ?? (await erase(database, request, backupFolder));
  } catch (error) {
    if (isLocked(error))
      throw new OperatorError("another program holds the database's write lock: close it and try again");
    if (!isDamage(error)) throw error;
    throw new OperatorError(
      `${database} is damaged (${messageOf(error)}): put it right first, with \`listingsd restore --salvage\` or a backup`,
    );
  }
}

async function erase(
  database: string,
  request: ForgetRequest,
  backupFolder: string | undefined,
): Promise<ForgetAnswer | null> {
  const clock = systemClock;
  const incidents: Problem[] = [];
  const copiesBefore = copiesBeside(realPath(database));
  let file: InboxFile;
  try {
    file = new InboxFile(database, clock, (incident) => incidents.push(incident));
  } catch (error) {
    if (error instanceof InboxInUse) return null;
    throw error;
  }

  let store: Store | undefined;
  try {
    giveToOwnerOf(database, file.path, `${file.path}-wal`);
    const lastKnown = file.notes.memo;
    const pulse = new Pulse();
    setAsideForeignWal(database, lastKnown, clock.now());
    store = openStore(database, { clock, pulse, log: createLogger(clock, { write() {} }) });
    // An erasure is logged as a change, whose id must be one that no consumer has seen.
    const replaced = leapIfBehind(store, lastKnown);
    if (replaced) incidents.push(replaced);

    const purger = new InboxPurger(file);
    const inbox = { keepForgotten: async (ids: string[]) => file.forget(ids), purgeInbox: () => purger.purge() };
    const eraser = new Eraser({ store, pulse, inbox, backupFolder });
    eraser.catchUpWith([...file.forgotten]);
    return await eraser.forget(request);
  } finally {
    file.noteIncidents(incidents);
    if (store) file.note({ memo: describeDatabase(store) });
    store?.close();
    file.close();
    const made = copiesBeside(realPath(database)).filter((copy) => !copiesBefore.includes(copy));
    giveToOwnerOf(database, ...made);
  }
}
