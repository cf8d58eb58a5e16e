// Every problem and warning that the service can raise, with its sentence and its remedy. `status` lists them in this
// order. Each is raised beside its cause: search for its code. The tables in docs/monitoring.md must name the same codes.

import { diagnosis } from "../lib/no-answer.ts";
import { capitalised, counted, duration, fileSize, shellWord } from "../lib/text.ts";

export interface Wording {
  problem: string;
  remedy: string;
  /** Tells apart those that share a code, such as by the destination's name. Unlike the sentence, it never changes. */
  about?: string | undefined;
}

type Entries = Record<string, (...facts: never[]) => Wording>;

const RELOAD = "run `listingsd reload`";

/** Ends a problem's sentence, and is left out while one of `REFUSING_WEBHOOKS` makes it untrue. */
export const WEBHOOKS_KEPT = " Webhooks are still being kept.";

const deliveries = (count: number): string => counted(count, "delivery", "deliveries");

/** A mail server that fails, and how many destinations wait for it. */
interface Shared {
  server: string;
  destinations: number;
}

function whatFails(name: string, shared?: Shared): string {
  return shared ? `The mail server ${shared.server}` : `Destination "${name}"`;
}

function whatWaits(waiting: number, shared?: Shared): string {
  return `${deliveries(waiting)}${shared ? ` to ${counted(shared.destinations, "destination")}` : ""} waiting`;
}

/** The remedy that a network error brings with it, as a sentence to go before ours. */
function adviceFor(error: string): string {
  const { remedy } = diagnosis(error);
  return remedy && `${capitalised(remedy)}. `;
}

const WORKERS_REMEDIES = {
  stuck:
    "It cannot be ended from inside. If a destination is named, mend its where. Then run `systemctl restart listingsd`.",
  settings: `Mend the settings, and ${RELOAD}.`,
  passing: "It is started again by itself. If that does not help, the log may say more.",
};

const CRASH_REMEDY = "No event was lost. If it goes on, the log may say more: please report it.";

type WorkersDown =
  { reason: string; backlog: number; cause: keyof typeof WORKERS_REMEDIES } | { reason: string; crashesInARow: number };

/** Each needs a person now. It fails `status` and stops the heartbeat, so no stranger's request may raise one by itself. */
export const PROBLEMS = {
  // The database and the workers

  database_damaged: (detail: string, newestBackup: string | null) => ({
    problem: `The database is damaged (${detail}).${WEBHOOKS_KEPT}`,
    remedy:
      "Stop the service and its socket. Then run `listingsd restore --salvage` to keep all that can be read, or go back to " +
      `${newestBackup ? "the" : "your"} newest backup with \`listingsd restore ${newestBackup ?? "FILE"}\`.`,
  }),
  database_locked: (backlog: number) => ({
    problem: `Another program holds the database's write lock. Work has stopped, with ${counted(backlog, "event")} safe in the inbox file.`,
    remedy: "Save or undo the open edit in your database browser, or close it.",
  }),
  workers_down: (down: WorkersDown) =>
    "cause" in down
      ? {
          problem: `Nothing is being read or sent, with ${counted(down.backlog, "event")} waiting, because the workers' thread is down: ${down.reason}.${WEBHOOKS_KEPT}`,
          remedy: WORKERS_REMEDIES[down.cause],
        }
      : {
          problem: `The workers' thread was lost ${down.crashesInARow} times in a row: ${down.reason}.`,
          remedy: CRASH_REMEDY,
        },

  // Receiving

  no_secret: () => ({
    problem: "The signing secret is not set, so every webhook is refused.",
    remedy: `Generate it on the dashboard's Webhooks page, set receiver.secret, and ${RELOAD}.`,
  }),
  wrong_secret: (unannounced: number) => ({
    problem: `Signatures do not match, and sweeps have since found ${counted(unannounced, "change")} that no webhook announced. The signing secret is probably wrong.`,
    remedy: `Set receiver.secret to the latest from the dashboard's Webhooks page, ${RELOAD}, and verify the endpoint.`,
  }),
  cannot_store: (reason: string) => ({
    problem: `Events cannot be stored and are being lost (${reason}).`,
    remedy: "Free some disk space, or repair the disk. No restart is needed, and sweeps will catch up.",
  }),
  admin_closed: (reason: string) => ({
    problem: `The admin port is closed (${reason}).`,
    remedy: `Mend that, and ${RELOAD}.`,
  }),
  certificate_unusable: (reason: string) => ({
    problem: `The old TLS certificate is still in use, and the next restart will fail: ${reason}.`,
    remedy: `Put a matching certificate and key in place, and ${RELOAD}.`,
  }),
  certificate_expiring: (inMs: number) => ({
    problem: `The TLS certificate ${inMs > 0 ? `expires in ${duration(inMs)}` : "has expired"}.`,
    remedy: `Renew it, then ${RELOAD}.`,
  }),
  no_webhooks: (unannounced: number) => ({
    problem: `No webhook has arrived in the last day, and sweeps have found ${counted(unannounced, "change")} that should have had one.`,
    remedy: "Run `listingsd check --url <public URL>`, and see that the dashboard shows the endpoint as verified.",
  }),

  // Files and the disk

  database_replaced: (how: string) => ({
    problem: `The database ${how}. Any events of the last two days that it lacked are put back from the inbox file.`,
    remedy:
      "If older history is missing, stop the service and run `listingsd restore FILE`. Otherwise `listingsd reload` clears this.",
  }),
  inbox_damaged: (file: "inbox" | "spill", setAsideAs: string, eventsKept: number) => ({
    problem: `The ${file} file was damaged, and is set aside as ${setAsideAs}. ${counted(eventsKept, "event")} could be read from it.`,
    remedy: `Check the disk. Sweeps find what any lost event announced. To clear this, ${RELOAD}.`,
  }),
  retention_unclear: (doubt: string) => ({
    problem: `${doubt}.`,
    remedy: `Nothing is pruned from that log until you respell it and ${RELOAD}.`,
    about: doubt,
  }),
  disk_low: (freeBytes: number) => ({
    problem: `The disk has only ${fileSize(freeBytes)} free.`,
    remedy: "Free some space, or shorten the retention settings.",
  }),
  wal_large: (bytes: number) => ({
    problem: `The write-ahead log has grown to ${fileSize(bytes)}.`,
    remedy: "Close the program that is holding a read transaction open on the database. The log then shrinks.",
  }),
  backup_failed: (folder: string, reason: string) => ({
    problem: `The backup to ${folder} failed: ${reason}.`,
    remedy:
      "See that the folder is there, has room, and that the service may write to it. Then `listingsd reload` tries again now. Under systemd, a new folder needs `listingsd install` and a restart.",
  }),
  worker_failing: (worker: string, reason: string, isTried: "soon" | "nightly" = "soon") => ({
    problem: `The ${worker} worker is failing (${reason}).`,
    remedy:
      isTried === "soon"
        ? "See the log for the cause. It is tried again by itself, and nothing is lost meanwhile."
        : `It is tried again tonight. \`listingsd check\` does the same with no time limit: if that passes, ${RELOAD} to clear this.`,
    about: worker,
  }),

  // The mirror

  other_account: () => ({
    problem: "The API key is for another account than the one that is mirrored, so nothing is being read.",
    remedy: `Put the right key in provider.key and ${RELOAD}. To mirror the new account in place of the old, run \`listingsd reconcile --allow-deletions\`.`,
  }),
  key_refused: () => ({
    problem: "The provider refuses the API key, so the mirror is not being updated.",
    remedy: `Set provider.key to a live key and ${RELOAD}, or settle the account and run \`listingsd retry reads\`.`,
  }),
  provider_down: (forMs: number, error: string) => ({
    problem: `The provider has not answered properly for ${duration(forMs)} (${diagnosis(error).reason}).`,
    remedy: `${adviceFor(error) || "Check this machine's network and provider.url. "}Reading resumes by itself.`,
  }),
  over_budget: (summary: string) => ({ problem: "The schedules do not fit the budget.", remedy: `The ${summary}.` }),
  sweep_failed: (sweep: string, reason: string) => ({
    problem: `The last ${sweep} sweep did not complete (${reason}).`,
    remedy: "It starts over at its next tick, or now with `listingsd reconcile`.",
    about: sweep,
  }),
  sweep_late: (sweep: string, byMs: number, isRateLimited: boolean) => ({
    problem: `The ${sweep} sweep is running ${duration(byMs)} behind its schedule.`,
    remedy: isRateLimited
      ? "Wait for the rate limit to end, or run `listingsd retry reads` if you have raised it."
      : "See whether another program is using up the account's rate limit, or run the sweep less often.",
    about: sweep,
  }),
  reads_parked: (count: number, example: { kind: string; key: string; error: string }) => ({
    problem: `${counted(count, "read")} kept failing and ${count === 1 ? "is" : "are"} parked, such as ${example.kind} ${example.key} (${example.error}).`,
    remedy: "Look at that record in the dashboard, then run `listingsd retry reads`.",
  }),
  deletions_held: (resource: string, count: number) => ({
    problem: `${counted(count, `${resource} record`)} vanished from the provider at once, so the deletion is held.`,
    remedy: "If they are really gone, run `listingsd reconcile --allow-deletions`. If they come back, this clears.",
    about: resource,
  }),
  unreadable_records: (count: number, example: { resource: string; id: string | null; reason: string }) => ({
    problem: `${counted(count, "record")} could not be understood, such as ${example.resource} ${example.id ?? "with no id"} (${example.reason}).`,
    remedy: "The provider may have changed its format: upgrade listingsd, or report this.",
  }),

  // Destinations and reports

  destination_held: (name: string | null, fault: string) => ({
    // A fault with no name, as in `[mail]` or the whole sheet, may hold everyone.
    problem:
      name === null
        ? `Everyone who depends on this is held, and is sent nothing until it is mended: ${fault}. They will miss nothing.`
        : `A destination is held, and is sent nothing until this is mended: ${fault}. It will miss nothing, and the others go on.`,
    remedy: `Mend that, and ${RELOAD}.`,
    about: name ?? undefined,
  }),
  destination_removed: (name: string, waiting: number) => ({
    problem: `Destination "${name}" has left the settings with ${deliveries(waiting)} waiting.`,
    remedy: "Put a destination of that name back to have them sent. Otherwise they are marked dead after four days.",
    about: name,
  }),
  destination_disabled: (name: string, error: string, waiting: number) => ({
    problem: `Destination "${name}" answered that it is gone (${error}) and is disabled, with ${deliveries(waiting)} waiting.`,
    remedy: `Give it a new URL or address and reload, or run \`listingsd retry destination ${shellWord(name)} --enable\`.`,
    about: name,
  }),
  destination_failing: (name: string, error: string, waiting: number, forMs: number, shared?: Shared) => ({
    problem: `${whatFails(name, shared)} has been failing for ${duration(forMs)} (${diagnosis(error).reason}), with ${whatWaits(waiting, shared)}.`,
    remedy: `${adviceFor(error)}Repair it and they go out by themselves, or at once with ${shared ? "`listingsd reload`" : `\`listingsd retry destination ${shellWord(name)}\``}.`,
    about: shared?.server ?? name,
  }),
  deliveries_dead: (name: string, count: number) => ({
    problem: `${deliveries(count)} to "${name}" died in the last day.`,
    remedy: "See why with `listingsd deliveries --status dead`, then run `listingsd retry dead --since 1d`.",
    about: name,
  }),
  report_held: (name: string | null, fault: string) => ({
    problem: `A report is held: ${fault}.`,
    remedy: `Mend that, and ${RELOAD}. If it has come due meanwhile and keeps its schedule, it is then sent.`,
    about: name ?? undefined,
  }),
  report_failing: (name: string, fault: string) => ({
    problem: `A report cannot be made: ${fault}.`,
    remedy: `Mend the query, try it with \`listingsd report ${shellWord(name)}\`, and ${RELOAD}.`,
    about: name,
  }),
} satisfies Entries;

/** For requests that the public port refused. The example never comes from a stranger. */
function refused(what: string, remedy: string) {
  return (count: number, example?: string): Wording => ({
    problem: `Refused ${counted(count, "request")} that ${what}${example ? `, such as ${example}` : ""}.`,
    remedy: `${remedy} This clears a day after the last, or at a reload.`,
  });
}

/** Each is worth a look. It neither fails `status` nor stops the heartbeat. */
export const WARNINGS = {
  // Receiving

  wrong_secret: () => ({
    problem:
      "Signatures do not match. Either the signing secret is wrong and webhooks are being lost, or a stranger sent them.",
    remedy: `If the dashboard's Webhooks page has a newer secret, set receiver.secret to it, ${RELOAD}, and verify the endpoint.`,
  }),
  no_header: refused(
    "came with no signature",
    "If they were the provider's, have your proxy pass the X-ListingsAPI-Signature header on.",
  ),
  looks_like_hex: refused(
    "had a signature in hex, which the provider does not send",
    "If a program of yours sent them, have it sign with sha256= and then base64.",
  ),
  too_large: refused(
    "had a body over 1 MiB",
    "If they were the provider's, report this. Sweeps find what they announced.",
  ),
  wrong_path: refused(
    "came signed, but to the wrong place",
    `Have the dashboard's URL and your proxy POST to receiver.path. Or set receiver.path to where they arrive, and ${RELOAD}.`,
  ),
  cut_off: refused(
    "broke off before the body was whole",
    "If they were the provider's, look at the network and at your proxy's timeouts.",
  ),
  wrong_protocol: refused(
    "did not speak this port's protocol, or failed the TLS handshake",
    "Use https:// for this port only if receiver.tls_cert is set, and try it with `listingsd check --url <public URL>`.",
  ),

  // The service and its files

  settings_edited: () => ({
    problem: "The settings have been edited since the service read them.",
    remedy: "Run `listingsd reload`.",
  }),
  restart_needed: (keys: string[]) => ({
    problem: `The change to ${keys.join(" and ")} has not taken effect.`,
    remedy: "Under systemd, run `listingsd install` and restart what it names. Otherwise restart `listingsd serve`.",
  }),
  workers_replaced: (agoMs: number, reason: string) => ({
    problem: `The workers' thread was replaced ${duration(agoMs)} ago: ${reason}.`,
    remedy: CRASH_REMEDY,
  }),
  inbox_replaced: (eventsKept: number) => ({
    problem: `The inbox file was removed or replaced while in use, and has been written again with its ${counted(eventsKept, "event")}.`,
    remedy: `Leave the files beside the database alone while the service runs. To clear this, ${RELOAD}.`,
  }),
  tables_renamed: (renamings: string[]) => ({
    problem: `The upgrade needed names that you had given to tables or views of your own: ${renamings.join(", ")}.`,
    remedy: `Use the new names in your own queries. To clear this, ${RELOAD}.`,
  }),
  /** `folder` is null if none is set, and `lastAgo` if no backup has been made in it. */
  no_backup: (folder: string | null, lastAgo: string | null) =>
    folder === null
      ? {
          problem: "No backups are being made, and the provider cannot replay the history that the database holds.",
          remedy: `Set backup.folder to a folder on another disk. Under systemd, run \`listingsd install\` and restart what it names; otherwise ${RELOAD}. If you make backups another way, set backup.schedule to "off".`,
        }
      : {
          problem: lastAgo ? `The last good backup was made ${lastAgo}.` : `No good backup has been made in ${folder}.`,
          remedy:
            "Mend the problem that `listingsd status` lists. Meanwhile `listingsd backup FILE` makes a copy elsewhere.",
        },

  // The mirror

  reads_paused: (forMs: number) => ({
    problem: `The provider says that the account is over its rate limit, so nothing is read for ${duration(forMs)}.`,
    remedy: `If you have moved to a larger plan, set provider.plan, ${RELOAD}, then \`listingsd retry reads\`.`,
  }),
  restless_fields: (fields: string[]) => ({
    problem: `The provider gives ${fields.join(", ")} a new value on every read, and each logs a change.`,
    remedy: `Set provider.ignore_fields = ${JSON.stringify(fields)} and ${RELOAD}.`,
  }),
  read_slowed: (read: string, reason: string) => ({
    problem: `The ${read} read needs far more requests than usual, because ${reason}. It has been slowed to leave the budget to the others.`,
    remedy: "Changes whose webhooks are lost take longer to show. If this lasts, run `listingsd check --provider`.",
    about: read,
  }),
  counts_unusable: (of: string, reason: string) => ({
    problem: `The provider's count of ${of} cannot show where the mirror differs: ${reason}.`,
    remedy:
      "Nothing is lost, but changes to old reviews wait for the reviews_full sweep. `listingsd check --provider` says more.",
    about: of,
  }),

  // Destinations

  setting_ignored: (name: string, sentence: string) => ({
    problem: `In destination "${name}", ${sentence}.`,
    remedy: `Remove it, and ${RELOAD}.`,
  }),
  recipient_refused: (name: string, error: string, waiting: number) => ({
    problem: `An address of destination "${name}" has ${deliveries(waiting)} waiting (${diagnosis(error).reason}).`,
    remedy: `${adviceFor(error)}They go out by themselves once it is accepted. If the address is wrong, correct or remove it, and ${RELOAD}.`,
    about: name,
  }),
  destination_failing: (name: string, error: string, waiting: number, oldestMs: number, shared?: Shared) => ({
    problem: `${whatFails(name, shared)} is failing (${diagnosis(error).reason}), with ${whatWaits(waiting, shared)} for up to ${duration(oldestMs)}.`,
    remedy: `${adviceFor(error)}They go out by themselves once it answers. If it fails for 5 minutes, this becomes a problem.`,
  }),
  destination_needs_key: (name: string, gets: string) => ({
    problem: `Destination "${name}" will get ${gets}: it follows changes, and there are none without an API key.`,
    remedy: `Set provider.key to a Read key, or give it stream = "events". Then ${RELOAD}.`,
  }),
  location_uncovered: (shops: string[]) => ({
    problem: `No reader takes the bad reviews at ${shops.slice(0, 5).join(", ")}${shops.length > 5 ? ` and ${counted(shops.length - 5, "more shop")}` : ""}.`,
    remedy: `Add ${shops.length > 1 ? "them" : "it"} to someone's locations in the sheet, and ${RELOAD}.`,
  }),
  unknown_location: (sentence: string) => ({
    problem: `${sentence}.`,
    remedy: `Use an \`id\` or \`store_id\` from the \`locations\` table, and ${RELOAD}.`,
  }),

  // Monitoring

  heartbeat_failing: (forMs: number, error: string) => ({
    problem: `The heartbeat has not been accepted for ${duration(forMs)} (${diagnosis(error).reason}).`,
    remedy: `${adviceFor(error) || "Check heartbeat.url and this machine's network. "}It is tried again each minute.`,
  }),
} satisfies Entries;

export const REFUSING_WEBHOOKS: string[] = ["no_secret", "cannot_store"] satisfies (keyof typeof PROBLEMS)[];

export const BLOCKING_READS: string[] = [
  "key_refused",
  "other_account",
  "provider_down",
] satisfies (keyof typeof PROBLEMS)[];

/** The problems that can stop or delay alerts or reports, and so make silence mean nothing. */
export const STOPPING_ALERTS: string[] = [
  ...BLOCKING_READS,
  ...([
    "database_damaged",
    "database_locked",
    "workers_down",
    "worker_failing",
    "cannot_store",
    "disk_low",
    "no_secret",
    "wrong_secret",
    "no_webhooks",
    "certificate_unusable",
    "certificate_expiring",
    "sweep_failed",
    "sweep_late",
    "reads_parked",
    "unreadable_records",
    "deletions_held",
    "destination_held",
    "destination_disabled",
    "destination_failing",
    "deliveries_dead",
    "report_held",
    "report_failing",
  ] satisfies (keyof typeof PROBLEMS)[]),
];
