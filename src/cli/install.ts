import { execFileSync, spawnSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { type Config, loadConfig } from "../config/config.ts";
import { messageOf, OperatorError } from "../lib/errors.ts";
import { localUrl } from "../lib/http-server.ts";
import { replaceFile } from "../lib/replace-file.ts";
import { forInstance } from "../lib/text.ts";
import { define, onRun, print } from "./command.ts";
import {
  allInstances,
  BINARY,
  freePorts,
  hiddenPartOf,
  type Instance,
  type Layout,
  layoutOf,
  SETTINGS_FOLDER,
  whySheetIsHidden,
} from "./install/layout.ts";
import { addressIn, serviceUnit, settingsFile, socketUnit, sysusersFile } from "./install/templates.ts";

const EXAMPLE = "such as /mnt/backup/listingsd";

function refuseHiddenFolder(folder: string | undefined): void {
  const hidden = hiddenPartOf(folder ?? "");
  if (hidden) throw new OperatorError(`the service cannot see into ${hidden}: set backup.folder elsewhere, ${EXAMPLE}`);
}

/** Gives the folder to the service's user, unless that would take it from whoever else keeps files there. */
function grantBackupFolder(folder: string, user: string): void {
  const isWritable = (): boolean => spawnSync("runuser", ["-u", user, "--", "test", "-w", folder]).status === 0;
  if (isWritable()) return;
  if (!existsSync(folder) || readdirSync(folder).length === 0) {
    execFileSync("install", ["-d", "-m", "0750", "-o", user, "-g", user, folder], { stdio: "pipe" });
  }
  if (isWritable()) return;
  throw new OperatorError(
    `the user ${user} cannot write to ${folder}: run \`chown ${user}: ${folder}\` if it is only for these backups, or set backup.folder to a new folder, ${EXAMPLE}. Then run install again`,
  );
}

/** Lets the service's group read a sheet that is beside the settings. One elsewhere may be in use by others. */
function grantSheet(sheet: string, user: string): void {
  const isReadable = (): boolean => spawnSync("runuser", ["-u", user, "--", "test", "-r", sheet]).status === 0;
  if (isReadable()) return;
  if (dirname(realpathSync(sheet)) === SETTINGS_FOLDER) {
    execFileSync("chgrp", [user, sheet], { stdio: "pipe" });
    execFileSync("chmod", ["g+r", sheet], { stdio: "pipe" });
  }
  if (isReadable()) return;
  throw new OperatorError(
    `the user ${user} cannot read ${sheet}: let it, or copy the sheet to ${SETTINGS_FOLDER} and set people.file to its name. Then run install again`,
  );
}

interface Prepared {
  name: string | undefined;
  layout: Layout;
  config: Config;
  isUpgrade: boolean;
}

interface Installed extends Prepared {
  isEnabled: boolean;
  hasNewSocket: boolean;
}

/** The file is swapped in whole, so that even a running binary can be replaced. */
function put(path: string, mode: number, write: (staged: string) => void): void {
  const created = mkdirSync(dirname(path), { recursive: true });
  // Under a strict umask, the service could not otherwise reach its settings.
  if (created) chmodSync(dirname(path), 0o755);
  replaceFile(path, write, { mode });
  // replaceFile keeps the old file's owner, who could then change a program or a unit that root runs.
  if (process.getuid?.() === 0) chownSync(path, 0, 0);
}

function putText(path: string, mode: number, text: string): void {
  put(path, mode, (staged) => writeFileSync(staged, text));
}

/** Reads an instance's settings, after writing them if it is new. */
async function prepare(root: string, name: string | undefined): Promise<Prepared> {
  const layout = layoutOf(name);
  const settings = join(root, layout.settings);
  const isUpgrade = existsSync(settings);
  if (!isUpgrade) {
    const ports = await freePorts(join(root, SETTINGS_FOLDER), name !== undefined);
    putText(settings, 0o600, forInstance(name, settingsFile(layout, ports)));
  }
  const config = loadConfig(settings, {});
  refuseHiddenFolder(config.backup.folder);
  const hidden = config.sheet && whySheetIsHidden(config.sheet.path, root);
  if (hidden) throw new OperatorError(hidden);
  return { name, layout, config, isUpgrade };
}

function prepareAll(root: string, instances: Instance[]): Promise<Prepared[]> {
  return Promise.all(
    instances.map(({ name }) =>
      prepare(root, name).catch((error) => {
        const fault = forInstance(name, messageOf(error));
        throw new OperatorError(`nothing was upgraded, because of ${layoutOf(name).unit}: ${fault}`);
      }),
    ),
  );
}

function writeUnits(root: string, prepared: Prepared): Installed {
  const { layout, config } = prepared;
  const socket = socketUnit(layout, config.receiver.listen);
  const oldSocket = existsSync(join(root, layout.socket)) ? readFileSync(join(root, layout.socket), "utf8") : "";
  putText(join(root, layout.sysusers), 0o644, sysusersFile(layout));
  putText(join(root, layout.service), 0o644, serviceUnit(layout, config));
  putText(join(root, layout.socket), 0o644, socket);
  const isEnabled = lstatSync(join(root, layout.enabled), { throwIfNoEntry: false }) !== undefined;
  return { ...prepared, isEnabled, hasNewSocket: addressIn(oldSocket) !== addressIn(socket) };
}

function registerWithSystem({ layout, config, hasNewSocket }: Installed): void {
  const { unit, sysusers, settings } = layout;
  const { database, backup } = config;
  const databaseFolder = dirname(database);
  const run = (program: string, ...args: string[]): unknown => execFileSync(program, args, { stdio: "pipe" });
  run("systemd-sysusers", sysusers);
  run("chown", `${unit}:${unit}`, settings);
  if (!existsSync(databaseFolder)) run("install", "-d", "-m", "0750", "-o", unit, "-g", unit, databaseFolder);
  if (existsSync("/run/systemd/system")) {
    run("systemctl", "daemon-reload");
    // Once systemd has read a new address, the socket listens nowhere until it is restarted.
    if (hasNewSocket) run("systemctl", "try-restart", "--no-block", `${unit}.socket`);
  }
  if (config.sheet) grantSheet(config.sheet.path, unit);
  if (backup.folder) grantBackupFolder(backup.folder, unit);
}

function nextSteps({ name, layout, config, isUpgrade, isEnabled, hasNewSocket }: Installed): string[] {
  const { unit, settings } = layout;
  const command = `sudo listingsd${name ? ` --name ${name}` : ""}`;
  if (isUpgrade) {
    const restart = hasNewSocket ? `${unit}.socket ${unit}` : unit;
    return [
      `Upgraded ${unit}, and kept ${settings}. To finish:`,
      ...(isEnabled ? [] : [`  sudo systemctl enable ${unit}.socket ${unit}`]),
      `  sudo systemctl restart ${restart}`,
      `  ${command} status`,
    ];
  }
  const { listen, path } = config.receiver;
  return [
    `Installed ${unit}. Next:`,
    `  1. Put your API key and plan in the settings:  sudoedit ${settings}`,
    `  2. Start it:  sudo systemctl enable --now ${unit}.socket ${unit}`,
    `  3. Give ${localUrl(listen)}${path} a public HTTPS address, with a proxy or a tunnel.`,
    "  4. On the dashboard's Webhooks page, save that URL and generate the secret.",
    `  5. Put the secret in the settings, then:  ${command} reload`,
    `  6. Check it:  ${command} check --url https://<your host>${path}`,
    "  7. Verify the endpoint in the dashboard.",
    `To query the database yourself:  sudo usermod -aG ${unit} $USER`,
  ];
}

function nextStepsForAll(installed: Installed[]): string[] {
  return [
    `Upgraded ${installed.map(({ layout }) => layout.unit).join(", ")}, and kept their settings. To finish:`,
    "  sudo systemctl try-restart 'listingsd*.service'",
    "  sudo listingsd status --all",
  ];
}

export function addInstall(program: Command): void {
  const description = "Install or upgrade the systemd service. Existing settings are kept.";
  const command = define(program, "install", description, "install", "install --name north", "install --all")
    .option("--all", "upgrade every installed instance")
    .option("--root <dir>", "only write the files, under this folder")
    .option("--binary <file>", "the executable to install (default: this one)");

  onRun<{ all?: boolean; root?: string; binary?: string }>(command, async (options) => {
    const { all, name } = options;
    const root = resolve(options.root ?? "/");
    const layout = layoutOf(name);
    const binary = options.binary ?? ("pkg" in process ? process.execPath : undefined);
    if (options.config)
      throw new OperatorError(`install takes no --config: its settings are always ${layout.settings}`);
    if (!binary)
      throw new OperatorError(
        "install copies the single binary, and this is the source: run `npm run package`, then install from dist/",
      );
    if (!options.root && process.getuid?.() !== 0)
      throw new OperatorError("install writes to /etc and /usr/local/bin: run it with sudo");

    let installed: Installed[];
    try {
      // Before the binary is replaced, so that settings which this version cannot read stop the upgrade.
      const prepared = all ? await prepareAll(root, allInstances(options)) : [await prepare(root, name)];
      put(join(root, BINARY), 0o755, (staged) => copyFileSync(binary, staged));
      installed = prepared.map((each) => writeUnits(root, each));
      if (!options.root) installed.forEach(registerWithSystem);
    } catch (error) {
      if (error instanceof OperatorError) throw error;
      throw new OperatorError(`could not install (${messageOf(error)}): put that right and run install again`);
    }
    const steps = all ? nextStepsForAll(installed) : installed.flatMap(nextSteps);
    const files = all ? { instances: installed.map((each) => each.layout) } : layout;
    const upgraded = installed.every(({ isUpgrade }) => isUpgrade);
    print(options, { ...files, binary: BINARY, upgraded, next_steps: steps }, ...steps);
  });
}
