// The problems and warnings that the main thread can see for itself, and so can report while the workers are down.
import { DamageNote } from "../store/damage-note.ts";
import { DAY } from "../support/clock.ts";
import { codeOf, isDamage, isLocked, messageOf } from "../support/errors.ts";
import { counted, duration } from "../support/text.ts";
import { databaseDamaged, databaseLocked, problem, type Trouble, warning } from "../support/trouble.ts";
import { CERTIFICATE_NOTICE_MS } from "./certificate.ts";
import type { Rebuilt } from "./inbox-file.ts";
import { STEADY_AFTER_MS, type Supervisor } from "./supervisor.ts";

const RELOAD = "run `listingsd reload`";

export interface ReceiverFacts {
  hasSecret: boolean;
  isSecretDoubted: boolean;
  storageFault: string | null;
  adminFault: string | null;
  certificate: { expiresInMs: number | null; fault: string | null };
  settings: { isEdited: boolean; needRestart: string[] };
}

export function* receiverTroubles(facts: ReceiverFacts): Generator<Trouble> {
  const { storageFault, adminFault, certificate, settings } = facts;
  if (!facts.hasSecret) {
    yield problem(
      "no_secret",
      "The signing secret is not set, so every webhook is refused.",
      `Generate it on the dashboard's Webhooks page, set receiver.secret, and ${RELOAD}.`,
    );
  }
  if (facts.isSecretDoubted) {
    yield warning(
      "wrong_secret",
      "Signatures do not match. Either the signing secret is wrong and webhooks are being lost, or a stranger sent them.",
      `If the dashboard's Webhooks page has a newer secret, set receiver.secret to it, ${RELOAD}, and verify the endpoint.`,
    );
  }
  if (storageFault) {
    yield problem(
      "cannot_store",
      `Events cannot be stored and are being lost (${storageFault}).`,
      "Free some disk space, or repair the disk. No restart is needed, and sweeps will catch up.",
    );
  }
  if (adminFault)
    yield problem("admin_closed", `The admin port is closed (${adminFault}).`, `Mend that, and ${RELOAD}.`);

  const { expiresInMs } = certificate;
  if (certificate.fault) {
    yield problem(
      "certificate_unusable",
      `The old TLS certificate is still in use, and the next restart will fail: ${certificate.fault}.`,
      `Put a matching certificate and key in place, and ${RELOAD}.`,
    );
  } else if (expiresInMs !== null && expiresInMs < CERTIFICATE_NOTICE_MS) {
    yield problem(
      "certificate_expiring",
      `The TLS certificate ${expiresInMs > 0 ? `expires in ${duration(expiresInMs)}` : "has expired"}.`,
      `Renew it, then ${RELOAD}.`,
    );
  }

  if (settings.isEdited) {
    yield warning(
      "settings_edited",
      "The settings have been edited since the service read them.",
      "Run `listingsd reload`.",
    );
  }
  if (settings.needRestart.length > 0) {
    yield warning(
      "restart_needed",
      `The change to ${settings.needRestart.join(" and ")} has not taken effect.`,
      "Under systemd, run `listingsd install` and restart what it names. Otherwise restart `listingsd serve`.",
    );
  }
}

/** Why the workers are not doing their work, as the one problem that fits it best. */
export function workersDown(cause: unknown, backlog: number, canBeEnded: boolean, database: string): Trouble {
  const events = counted(backlog, "event");
  if (isDamage(cause)) return new DamageNote(database).trouble() ?? databaseDamaged(messageOf(cause), null);
  if (isLocked(cause)) return databaseLocked(events);
  const remedy = !canBeEnded
    ? "It cannot be ended from inside. If a destination is named, mend its where. Then run `systemctl restart listingsd`."
    : codeOf(cause) === "SETTINGS"
      ? `Mend the settings, and ${RELOAD}.`
      : "It is started again by itself. If that does not help, the log may say more.";
  return problem(
    "workers_down",
    `Nothing is being read or sent, because the workers' thread is down: ${messageOf(cause)}. Webhooks are still being kept, with ${events} waiting.`,
    remedy,
  );
}

/** For workers that are running again. */
export function* crashTroubles({ crash }: Supervisor, nowMs: number): Generator<Trouble> {
  if (!crash) return;
  const agoMs = nowMs - crash.atMs;
  const remedy = "No event was lost. If it goes on, the log may say more: please report it.";
  // The next thread may wait a minute to start, and must then run for a minute to count as steady.
  if (crash.inARow > 1 && agoMs < 2 * STEADY_AFTER_MS) {
    yield problem(
      "workers_down",
      `The workers' thread was lost ${crash.inARow} times in a row: ${crash.reason}.`,
      remedy,
    );
  } else if (agoMs < DAY) {
    yield warning(
      "workers_replaced",
      `The workers' thread was replaced ${duration(agoMs)} ago: ${crash.reason}.`,
      remedy,
    );
  }
}

export function inboxRebuilt({ setAsideAs, eventsKept }: Rebuilt): Trouble {
  const kept = counted(eventsKept, "event");
  return setAsideAs
    ? problem(
        "inbox_damaged",
        `The inbox file was damaged, and is set aside as ${setAsideAs}. A new one holds the ${kept} that could be read.`,
        `Check the disk. Sweeps find what any lost event announced. To clear this, ${RELOAD}.`,
      )
    : warning(
        "inbox_replaced",
        `The inbox file was removed or replaced while in use, and has been written again with its ${kept}.`,
        `Leave the files beside the database alone while the service runs. To clear this, ${RELOAD}.`,
      );
}
