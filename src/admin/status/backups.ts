import { changes, events } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { DAY, HOUR, iso } from "../../support/clock.ts";
import { problem, type Trouble, warning } from "../../support/trouble.ts";
import type { Parts } from "../parts.ts";
import type { Facts } from "./schema.ts";
import { relative } from "./wording.ts";

/** With less history than this, someone is still setting up and has little to lose. */
const WORTH_A_BACKUP_MS = 7 * DAY;
const OVERDUE_MS = 2 * HOUR;

export function backupStatus({ backups, store }: Parts): Facts["backup"] {
  if (!backups) return null;
  const nextAt = backups.nextAt();
  return {
    folder: backups.folder,
    last: backups.ledger().last,
    next_at: Number.isFinite(nextAt) ? iso(store.timeline.toWall(nextAt)) : null,
    error: backups.error,
  };
}

function holdsOldHistory({ db, timeline }: Store): boolean {
  const before = iso(timeline.stampedBefore(WORTH_A_BACKUP_MS));
  const firsts = [
    db.select({ at: events.received_at }).from(events).orderBy(events.id).limit(1).get(),
    db.select({ at: changes.changed_at }).from(changes).orderBy(changes.id).limit(1).get(),
  ];
  return firsts.some((first) => first && first.at < before);
}

export function* backupTroubles({ backup, now }: Facts, { backups, config, store, damage }: Parts): Generator<Trouble> {
  if (config.backup.schedule === "off") return;
  if (!backup || !backups) {
    if (!damage.orElse(() => holdsOldHistory(store), false)) return;
    yield warning(
      "no_backup",
      "No backups are being made, and the provider cannot replay the history that the database holds.",
      'Set backup.folder to a folder on another disk. Under systemd, run `listingsd install` and restart what it names; otherwise run `listingsd reload`. If you make backups another way, set backup.schedule to "off".',
    );
    return;
  }

  const { folder, last, error } = backup;
  if (error) {
    yield problem(
      "backup_failed",
      `The backup to ${folder} failed: ${error}.`,
      "See that the folder is there, has room, and that the service may write to it. Then `listingsd reload` tries again now. Under systemd, a new folder needs `listingsd install` and a restart.",
    );
  }
  const isOverdue = !backups.isRunning && store.now() - backups.recurrence.dueAt() > OVERDUE_MS;
  if (last ? isOverdue : backups.hasFailed) {
    yield warning(
      "no_backup",
      last ? `The last good backup was made ${relative(last.at, now)}.` : `No good backup has been made in ${folder}.`,
      "Mend the problem that `listingsd status` lists. Meanwhile `listingsd backup FILE` makes a copy elsewhere.",
    );
  }
}
