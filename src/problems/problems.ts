import { forInstance } from "../lib/text.ts";

/** How `status` gives a problem or a warning. */
export interface ProblemText {
  code: string;
  problem: string;
  remedy: string;
}

export interface Problem extends ProblemText {
  level: "problem" | "warning";
  /** Tells apart those that share a code, such as by the destination's name. Unlike the sentence, it never changes. */
  about?: string | undefined;
}

/** Needs a person now. It fails `status` and stops the heartbeat, so no stranger's request may raise one by itself. */
export function problem(code: string, what: string, remedy: string, about?: string): Problem {
  return { level: "problem", code, problem: what, remedy, about };
}

/** Worth a look. It neither fails `status` nor stops the heartbeat. */
export function warning(code: string, what: string, remedy: string): Problem {
  return { level: "warning", code, problem: what, remedy };
}

export interface Verdict {
  ok: boolean;
  problems: ProblemText[];
  warnings: ProblemText[];
}

/** Sorts the troubles by level, and aims their remedies at the instance that has them. */
export function verdictOf(troubles: Problem[], installedAs: string | undefined): Verdict {
  const noticesOf = (wanted: Problem["level"]): ProblemText[] =>
    troubles
      .filter(({ level }) => level === wanted)
      .map(({ code, problem, remedy }) => ({ code, problem, remedy: forInstance(installedAs, remedy) }));
  const problems = noticesOf("problem");
  return { ok: problems.length === 0, problems, warnings: noticesOf("warning") };
}

/** For where there is one line to say it in. */
export function inWords({ problem, remedy }: ProblemText): string {
  return `${problem} ${remedy}`;
}

export function databaseDamaged(detail: string, newestBackup: string | null): Problem {
  const restore = newestBackup
    ? `go back to the newest backup with \`listingsd restore ${newestBackup}\``
    : "go back to your newest backup with `listingsd restore FILE`";
  return problem(
    "database_damaged",
    `The database is damaged (${detail}). The service goes on keeping webhooks.`,
    `Stop the service and its socket. Then run \`listingsd restore --salvage\` to keep all that can be read, or ${restore}.`,
  );
}

export function databaseLocked(eventsWaiting: string): Problem {
  return problem(
    "database_locked",
    `Another program holds the database's write lock. Work has stopped, with ${eventsWaiting} safe in the inbox file.`,
    "Save or undo the open edit in your database browser, or close it.",
  );
}
