// Makes problems and warnings from the catalogue, and holds those that are now raised.

import { isAbsolute } from "node:path";
import type { Clock } from "../lib/clock.ts";
import { forInstance, shellWord } from "../lib/text.ts";
import { PROBLEMS, REFUSING_WEBHOOKS, WARNINGS, WEBHOOKS_KEPT, type Wording } from "./catalogue.ts";

export type ProblemCode = keyof typeof PROBLEMS | keyof typeof WARNINGS;

export interface Problem extends Wording {
  level: "problem" | "warning";
  code: ProblemCode;
}

/** A problem or a warning as `status` gives it. */
export interface ProblemText {
  code: string;
  problem: string;
  remedy: string;
}

export interface Verdict {
  ok: boolean;
  problems: ProblemText[];
  warnings: ProblemText[];
}

export function problem<Code extends keyof typeof PROBLEMS>(
  code: Code,
  ...facts: Parameters<(typeof PROBLEMS)[Code]>
): Problem {
  return { level: "problem", code, ...Reflect.apply(PROBLEMS[code], undefined, facts) };
}

export function warning<Code extends keyof typeof WARNINGS>(
  code: Code,
  ...facts: Parameters<(typeof WARNINGS)[Code]>
): Problem {
  return { level: "warning", code, ...Reflect.apply(WARNINGS[code], undefined, facts) };
}

/** The same for as long as one problem lasts, however its sentence changes. */
export function keyOf({ code, about = "" }: Pick<Problem, "code" | "about">): string {
  return `${code} ${about}`;
}

/** For where there is one line to say it in. */
export function inWords({ problem, remedy }: ProblemText): string {
  return `${problem} ${remedy}`;
}

/** How the service was started, which decides what a remedy must say. */
export interface Situation {
  /** The name of its instance, or the path of settings that commands would not find by themselves. */
  installedAs: string | undefined;
  /** The variable behind each key that did not come from the file. */
  overridden?: Record<string, string> | undefined;
  lacksFile?: boolean | undefined;
}

/** Aims the commands in a text at this service. */
export function commandsFor(installedAs: Situation["installedAs"], text: string): string {
  if (!installedAs || !isAbsolute(installedAs)) return forInstance(installedAs, text);
  return text
    .replace("run `systemctl restart listingsd`", "restart the service")
    .replace(/`listingsd (?!install|--)/g, (start) => `${start}--config ${shellWord(installedAs)} `);
}

const SETTING = /\b(receiver|provider|backup|admin)\.\w+/;

/** The catalogue's remedies say to edit the settings file and reload. This adds what to do where that would not work. */
export function remedyIn({ installedAs, overridden = {}, lacksFile }: Situation, wording: Wording): string {
  const remedy = commandsFor(installedAs, wording.remedy);
  const key = /reload/.test(wording.remedy) && SETTING.exec(`${wording.remedy} ${wording.problem}`)?.[0];
  if (!key) return remedy;
  const variable = overridden[key];
  if (variable?.endsWith("_FILE"))
    return `${remedy} Here ${key} is in the file that ${variable} names. For a systemd credential, change its source and restart.`;
  if (variable)
    return `${remedy} Here ${key} comes from ${variable}, so change that, and restart in place of the reload.`;
  if (!lacksFile) return remedy;
  // The default database is in the settings file's folder.
  return `${remedy} This service has no settings file. To change a setting, make one in the database's folder, and restart with \`--config FILE\`.`;
}

/** Sorts them by level and in the catalogue's order. */
export function verdictOf(all: Problem[], situation: Situation): Verdict {
  const areRefused = all.some(({ code }) => REFUSING_WEBHOOKS.includes(code));
  const sentenceOf = (text: string): string =>
    commandsFor(situation.installedAs, areRefused ? text.replace(WEBHOOKS_KEPT, "") : text);
  const textsOf = (wanted: Problem["level"], order: string[]): ProblemText[] =>
    all
      .filter(({ level }) => level === wanted)
      .sort((a, b) => order.indexOf(a.code) - order.indexOf(b.code))
      .map(({ code, problem, remedy }) => ({
        code,
        problem: sentenceOf(problem),
        remedy: remedyIn(situation, { problem, remedy }),
      }));
  const problems = textsOf("problem", Object.keys(PROBLEMS));
  return { ok: problems.length === 0, problems, warnings: textsOf("warning", Object.keys(WARNINGS)) };
}

/** The problems and warnings that one thread has now. */
export class RaisedProblems {
  private readonly checks: (() => Iterable<Problem>)[] = [];
  private readonly raised = new Map<string, { problem: Problem; untilMs: number }>();

  constructor(private readonly clock: Clock) {}

  /** For what can be seen by looking, such as a full disk. The check runs whenever someone asks. */
  watch(check: () => Iterable<Problem>): void {
    this.checks.push(check);
  }

  /** For what shows only as it happens, such as a failed query. It stays until it is cleared, or for `forMs`. */
  raise(problem: Problem, forMs = Number.POSITIVE_INFINITY): void {
    this.raised.set(keyOf(problem), { problem, untilMs: this.clock.monotonic() + forMs });
  }

  clear(code: ProblemCode, about?: string): void {
    this.raised.delete(keyOf({ code, about }));
  }

  has(code: ProblemCode, about?: string): boolean {
    return (this.raised.get(keyOf({ code, about }))?.untilMs ?? 0) > this.clock.monotonic();
  }

  all(): Problem[] {
    const raised = [...this.raised.values()].map(({ problem }) => problem);
    return [
      ...raised.filter(({ code, about }) => this.has(code, about)),
      ...this.checks.flatMap((check) => [...check()]),
    ];
  }
}
