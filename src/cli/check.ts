import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Database } from "better-sqlite3";
import { type Command, Option } from "commander";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { type Config, parseConfig, parseWithoutSecrets } from "../config/config.ts";
import { checkReadOnlyToken } from "../config/main-thread.ts";
import { SettingsError } from "../config/settings-file.ts";
import { DamageNote } from "../db/damage-note.ts";
import { inboxPathOf, refuseForeign } from "../db/files.ts";
import { versionOf } from "../db/migrations.ts";
import { explained, openBlank, openReadOnly } from "../db/open.ts";
import { SECRET_MISSING } from "../inbox/rejections.ts";
import { CERTIFICATE_NOTICE_MS, loadCertificate } from "../inbox/settings.ts";
import { iso } from "../lib/clock.ts";
import { isLocked, messageOf } from "../lib/errors.ts";
import { useAndClose } from "../lib/files.ts";
import { WORLD } from "../lib/http-client.ts";
import { numeral } from "../lib/text.ts";
import { lookForDamage } from "../maintenance/damage-check.ts";
import { retentionDoubts } from "../maintenance/retention.ts";
import { inWords } from "../problems/problems.ts";
import { checkFilter, checkSettings, chosenBy, tryDestinations } from "./check/destinations.ts";
import { checkEndpoint } from "./check/endpoint.ts";
import { type Finding, failure, guarded, note, ok, withOkFolded } from "./check/finding.ts";
import { checkInstallation } from "./check/installation.ts";
import { checkAssumptions, checkProvider } from "./check/provider.ts";
import { checkReaders } from "./check/readers.ts";
import { checkReports } from "./check/reports.ts";
import { define, onRun, print, type Shared, settingsOf, settingsPath } from "./command.ts";

/** Reads every page, and leaves the verdict where the service's `status` finds it. Null if the file is sound. */
function checkForDamage({ database, backup }: Config): Finding | null {
  // An inbox file shows that the path is right, so an unreadable database there is damaged and not another program's.
  if (!existsSync(inboxPathOf(database))) refuseForeign(database);
  const damageNote = new DamageNote(database, backup.folder);
  const detail = lookForDamage(database);
  if (detail !== null) return failure(inWords(damageNote.raise(detail)));
  damageNote.clear();
  return null;
}

function checkBackupFolder({ backup: { folder } }: Config): Finding[] {
  if (!folder) return [];
  try {
    if (!statSync(folder).isDirectory()) throw new Error("it is not a folder");
    accessSync(folder, constants.W_OK);
    return [ok(`backups go to ${folder}`)];
  } catch (error) {
    const remedy = "mount or create it, or under systemd run `listingsd install`";
    return [failure(`backups cannot be written to ${folder} (${messageOf(error)}): ${remedy}`)];
  }
}

interface Options extends Shared {
  send?: boolean | string;
  url?: string;
  provider?: boolean;
}

/** In the order in which they are printed. */
const MARKS = { problem: "✗", note: "!", ok: "✓" };
const NOT_COUNTED = "the counts below leave out all that the database holds";

function checkTokens(config: Config): Finding[] {
  checkReadOnlyToken(config);
  return [];
}

function checkReceiver({ receiver }: Config): Finding[] {
  const certificate = loadCertificate(receiver);
  if (!certificate) return [];
  const expiry = iso(certificate.expiresAt).slice(0, 10);
  return [
    certificate.expiresAt - WORLD.clock.now() >= CERTIFICATE_NOTICE_MS
      ? ok(`certificate is valid until ${expiry}`)
      : failure(`certificate is valid only until ${expiry}: renew it`),
  ];
}

/**
 * Passes the database to `use` if it has tables, even if it still needs an upgrade: later checks want the account's
 * size from it, and any tables that its owner has added.
 */
function checkDatabase(config: Config, use: (sqlite: Database) => void): Finding[] {
  const path = config.database;
  const exists = existsSync(path);
  try {
    for (const writable of exists ? [path, dirname(path)] : [dirname(path)]) accessSync(writable, constants.W_OK);
    if (!exists) return [ok(`database will be created at ${path}`)];
    const damage = checkForDamage(config);
    if (damage) return [damage, note(NOT_COUNTED)];
    const sqlite = openReadOnly(path);
    const { applied, latest } = versionOf(sqlite);
    if (applied > 0) use(sqlite);
    else sqlite.close();
    return [
      ok(
        applied === latest
          ? `database is ${path}`
          : `database ${path} will be backed up and upgraded at the next start. Filters and queries can be tried only then`,
      ),
    ];
  } catch (error) {
    if (isLocked(error))
      return [note(`database ${path} is locked by another program, so it was not looked at`), note(NOT_COUNTED)];
    throw explained(path, error);
  }
}

/** False too for a file that cannot be read, which `checkDatabase` reports. */
function awaitsUpgrade(database: string): boolean {
  try {
    const { applied, latest } = useAndClose(openReadOnly(database), versionOf);
    return applied < latest;
  } catch {
    return false;
  }
}

async function findingsFor(options: Options): Promise<Finding[]> {
  let config: Config;
  try {
    config = parseConfig(settingsOf(options));
  } catch (error) {
    if (error instanceof SettingsError) return error.faults.map(failure);
    throw error;
  }
  const chosen = chosenBy(options.send, config.destination);
  // Opened before checkInstallation switches user, because the binary unpacks its SQLite addon into root's own cache.
  let sqlite = openBlank();
  // Reports also run before the switch to the service's user, because each query's process needs that cache too.
  const isOlder = awaitsUpgrade(config.database);
  const reports = await checkReports(config, isOlder);
  const findings = [
    ok(`settings are valid (${settingsPath(options) ?? "no file: defaults and the environment"})`),
    ...checkInstallation(settingsPath(options), config),
    config.receiver.secret ? ok("signing secret is set") : failure(SECRET_MISSING),
    ...retentionDoubts(config.retention).map(failure),
    ...guarded(() => checkTokens(config)),
    ...guarded(() => checkReceiver(config)),
    ...guarded(() => checkDatabase(config, (existing) => (sqlite = existing))),
    ...checkBackupFolder(config),
  ];
  findings.push(...(await checkProvider(config, sqlite)));
  const hasMirror = config.provider.key !== undefined;
  const filters = config.destination.flatMap((each) =>
    isOlder ? [] : guarded(() => checkFilter(each, sqlite, hasMirror)),
  );
  findings.push(
    ...withOkFolded(filters, (count) => `the filters of ${numeral(count)} destinations work`),
    ...config.destination.flatMap(checkSettings),
    ...checkReaders(config, drizzle(sqlite)),
  );
  sqlite.close();
  if (options.send === true && config.sheet)
    findings.push(note("nobody in the sheet was sent a test message: to try one, give --send an address"));
  findings.push(...(await tryDestinations(config, chosen)), ...reports);
  if (options.url) findings.push(...(await checkEndpoint(options.url, config.receiver.secret)));
  return findings;
}

export function addCheck(program: Command): void {
  const description =
    "Check the settings and the database, try the API key with one request, and log in to any mail server. Exits 1 if there is a problem.";
  const command = define(program, "check", description, "check --url https://hooks.example.com/webhooks")
    .option(
      "--send [name]",
      "also send a test message to each [[destination]], or to this one or this address in the sheet",
    )
    .option("--url <url>", "also do to this public URL what the provider would")
    .addOption(
      new Option("--provider", "instead, try what listingsd assumes about the provider, in 30 reads at most").conflicts(
        ["send", "url"],
      ),
    );

  onRun<Options>(command, async (options) => {
    if (options.provider) return checkAssumptions(parseWithoutSecrets(settingsOf(options), "provider"), options);
    const found = await findingsFor(options);
    const findings = Object.keys(MARKS).flatMap((level) => found.filter((each) => each.level === level));
    const isOk = findings.every(({ level }) => level !== "problem");
    const lines = findings.flatMap(({ level, text, brief = text }) => (brief ? `${MARKS[level]} ${brief}` : []));
    print(options, { ok: isOk, findings: findings.map(({ level, text }) => ({ level, text })) }, ...lines);
    if (!isOk) process.exitCode = 1;
  });
}
