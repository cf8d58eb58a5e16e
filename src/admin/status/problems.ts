// A problem stops the heartbeat, so each is something that needs a person. What heals by itself gets time to.

import { CERTIFICATE_NOTICE_MS } from "../../receiver/certificate.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../support/clock.ts";
import { isLocked, messageOf } from "../../support/errors.ts";
import { counted, duration, fileSize, forInstance, shellWord } from "../../support/text.ts";
import type { Parts } from "../parts.ts";
import type { DestinationStatus, Facts, MirrorStatus, Problem } from "./schema.ts";

const LOW_DISK_BYTES = 100e6;
const LARGE_WAL_BYTES = 250e6;
const STORAGE_GRACE_MS = 5 * SECOND;
const OUTAGE_GRACE_MS = 5 * MINUTE;
const LATE_SWEEP_MS = HOUR;
/** With this many changes in a day that no webhook announced, silence is not just a quiet day. */
const UNANNOUNCED_CHANGES = 3;

type Problems = Generator<Problem>;

export function problemsIn(facts: Facts, parts: Parts): Problem[] {
  return [
    ...receiverProblems(facts, parts),
    ...storageProblems(facts, parts),
    ...(facts.mirror ? mirrorProblems(facts.mirror) : []),
    ...facts.destinations.flatMap((destination) => [...destinationProblems(destination)]),
  ].map((problem) => ({ ...problem, remedy: forInstance(parts.installedAs, problem.remedy) }));
}

function* receiverProblems({ receiver, mirror, now }: Facts, { config, verification }: Parts): Problems {
  if (!config.receiver.secret) {
    yield {
      code: "no_secret",
      problem: "The signing secret is not set, so every webhook is refused.",
      remedy:
        "Generate it on the dashboard's Webhooks page, set receiver.secret or LISTINGSAPI_WEBHOOK_SECRET, and restart.",
    };
  }
  if (verification.secretLooksWrong) {
    yield {
      code: "wrong_secret",
      problem: "Signatures do not match, so the signing secret is probably wrong and webhooks are being lost.",
      remedy: "Set receiver.secret to the latest from the dashboard's Webhooks page, restart, and verify the endpoint.",
    };
  }
  const announceable = mirror?.caught_by_sweeps.filter(({ resource }) => resource !== "review_stats") ?? [];
  const unannounced = announceable.reduce((sum, { last_day }) => sum + last_day, 0);
  const heardAt = Math.max(
    ...[receiver.last_event_at, receiver.last_handshake_at].map((at) => Date.parse(at ?? "") || 0),
  );
  if (unannounced >= UNANNOUNCED_CHANGES && Date.parse(now) - heardAt > DAY) {
    yield {
      code: "no_webhooks",
      problem: `No webhook has arrived in the last day, though sweeps found ${counted(unannounced, "change")}.`,
      remedy: "Run `listingsd check --url <public URL>`, and see that the dashboard shows the endpoint as verified.",
    };
  }
  const expiresInMs = Date.parse(receiver.certificate_expires_at ?? "") - Date.parse(now);
  if (expiresInMs < CERTIFICATE_NOTICE_MS) {
    yield {
      code: "certificate_expiring",
      problem: `The TLS certificate ${expiresInMs > 0 ? `expires in ${duration(expiresInMs)}` : "has expired"}.`,
      remedy: "Renew it, then run `systemctl reload listingsd` or send SIGHUP.",
    };
  }
}

function* storageProblems({ storage, queues }: Facts, { inbox, workers, store }: Parts): Problems {
  if (inbox.fault) {
    yield {
      code: "cannot_store",
      problem: `Events cannot be stored and are being lost (${inbox.fault}).`,
      remedy: "Free some disk space, or repair the disk. No restart is needed, and sweeps will catch up.",
    };
  }
  if (storage.free_bytes < LOW_DISK_BYTES) {
    yield {
      code: "disk_low",
      problem: `The disk has only ${fileSize(storage.free_bytes)} free.`,
      remedy: "Free some space, or shorten the retention settings.",
    };
  }
  if (storage.wal_bytes > LARGE_WAL_BYTES) {
    yield {
      code: "wal_large",
      problem: `The write-ahead log has grown to ${fileSize(storage.wal_bytes)}.`,
      remedy: "Close the program that is holding a read transaction open on the database. The log then shrinks.",
    };
  }
  const stalled = workers.flatMap(({ name, failure }) =>
    failure && store.clock.monotonic() - failure.since >= STORAGE_GRACE_MS ? { name, error: failure.error } : [],
  );
  if (stalled.some(({ error }) => isLocked(error))) {
    yield {
      code: "database_locked",
      problem: `Another program holds the database's write lock. Work has stopped, with ${counted(queues.spill.size, "event")} safe in the spill file.`,
      remedy: "Save or undo the open edit in your database browser, or close it.",
    };
  }
  for (const { name, error } of stalled.filter(({ error }) => !isLocked(error))) {
    yield {
      code: "worker_failing",
      problem: `The ${name} worker keeps failing (${messageOf(error)}).`,
      remedy: "See the log for the cause. It resumes by itself once that is gone.",
    };
  }
}

function* mirrorProblems({ state, outage, fit, sweeps, parked, held_deletions, unreadable }: MirrorStatus): Problems {
  if (state === "key_refused") {
    yield {
      code: "key_refused",
      problem: "The provider refuses the API key, so the mirror is not being updated.",
      remedy:
        "Set provider.key or LISTINGSAPI_KEY to a live key and restart, or settle the account and run `listingsd retry reads`.",
    };
  }
  if (outage && outage.seconds * SECOND >= OUTAGE_GRACE_MS) {
    yield {
      code: "provider_down",
      problem: `The provider has not answered properly for ${duration(outage.seconds * SECOND)} (${outage.reason}).`,
      remedy: "Check this machine's network and provider.url. Reading resumes by itself.",
    };
  }
  if (!fit.fits)
    yield { code: "over_budget", problem: "The schedules do not fit the budget.", remedy: `The ${fit.summary}.` };

  for (const sweep of sweeps) {
    // Failing reads are reported below, once they have had their retries.
    if (sweep.error !== null && sweep.reads_failing === 0) {
      yield {
        code: "sweep_failed",
        problem: `The last ${sweep.name} sweep did not complete (${sweep.error}).`,
        remedy: "It starts over at its next tick, or now with `listingsd reconcile`.",
      };
    } else if (sweep.backfilled && sweep.overdue_seconds * SECOND > LATE_SWEEP_MS) {
      yield {
        code: "sweep_late",
        problem: `The ${sweep.name} sweep is running ${duration(sweep.overdue_seconds * SECOND)} behind its schedule.`,
        remedy: "See whether another program is using up the account's rate limit, or run the sweep less often.",
      };
    }
  }
  for (const { kind, key, error } of parked.examples.slice(0, 1)) {
    yield {
      code: "reads_parked",
      problem: `${counted(parked.count, "read")} kept failing and ${parked.count === 1 ? "is" : "are"} parked, such as ${kind} ${key} (${error}).`,
      remedy: "Look at that record in the dashboard, then run `listingsd retry reads`.",
    };
  }
  for (const { resource, count } of held_deletions) {
    yield {
      code: "deletions_held",
      problem: `${counted(count, `${resource} record`)} vanished from the provider at once, so the deletion is held.`,
      remedy: "If they are really gone, run `listingsd reconcile --allow-deletions`. If they come back, this clears.",
    };
  }
  for (const { resource, id, reason } of unreadable.slice(0, 1)) {
    yield {
      code: "unreadable_records",
      problem: `${counted(unreadable.length, "record")} could not be understood, such as ${resource} ${id ?? "with no id"} (${reason}).`,
      remedy: "The provider may have changed its format: upgrade listingsd, or report this.",
    };
  }
}

function* destinationProblems(destination: DestinationStatus): Problems {
  const { name, state, waiting, died_last_day, failing_seconds, last_error } = destination;
  const queued = `${counted(waiting.size, "delivery", "deliveries")} waiting`;
  if (state === "removed" && waiting.size > 0) {
    yield {
      code: "destination_removed",
      problem: `Destination "${name}" has left the settings with ${queued}.`,
      remedy: "Put a destination of that name back to have them sent. Otherwise they are marked dead after four days.",
    };
  } else if (state === "disabled") {
    yield {
      code: "destination_disabled",
      problem: `Destination "${name}" answered that it is gone (${last_error}) and is disabled, with ${queued}.`,
      remedy: `Give it a new URL and restart, or run \`listingsd retry destination ${shellWord(name)} --enable\`.`,
    };
  } else if (state !== "removed" && (failing_seconds ?? 0) * SECOND >= OUTAGE_GRACE_MS) {
    yield {
      code: "destination_failing",
      problem: `Destination "${name}" has been failing for ${duration((failing_seconds ?? 0) * SECOND)} (${last_error}), with ${queued}.`,
      remedy: `Repair it and they go out by themselves, or at once with \`listingsd retry destination ${shellWord(name)}\`.`,
    };
  }
  if (died_last_day > 0 && state !== "removed") {
    yield {
      code: "deliveries_dead",
      problem: `${counted(died_last_day, "delivery", "deliveries")} to "${name}" died in the last day.`,
      remedy: "See why with `listingsd deliveries --status dead`, then run `listingsd retry dead --since 1d`.",
    };
  }
}
