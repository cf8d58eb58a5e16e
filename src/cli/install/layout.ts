// The installed instances: their names, their files and their ports.

import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { createServer } from "node:net";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf, OperatorError } from "../../lib/errors.ts";

export const BINARY = "/usr/local/bin/listingsd";
export const SETTINGS_FOLDER = "/etc/listingsd";

/** With the prefix, this fits the 31 characters of a user name. */
const NAME = "[a-z0-9][a-z0-9-]{0,20}";
/** The name of an instance's settings file, with the instance's own name captured. */
const SETTINGS_FILE = new RegExp(`^listingsd(?:-(${NAME}))?\\.toml$`);

/** Where one installed instance keeps its files. */
export interface Layout {
  /** The name of its user, group, units and folders. */
  unit: string;
  settings: string;
  database: string;
  service: string;
  socket: string;
  sysusers: string;
  /** The link that `systemctl enable` makes. */
  enabled: string;
}

export function layoutOf(name: string | undefined): Layout {
  if (name !== undefined && !new RegExp(`^${NAME}$`).test(name)) {
    throw new OperatorError("--name must be up to 21 lower-case letters, digits and dashes, such as north");
  }
  const unit = name === undefined ? "listingsd" : `listingsd-${name}`;
  return {
    unit,
    settings: `${SETTINGS_FOLDER}/${unit}.toml`,
    database: `/var/lib/${unit}/listingsd.db`,
    service: `/etc/systemd/system/${unit}.service`,
    socket: `/etc/systemd/system/${unit}.socket`,
    sysusers: `/etc/sysusers.d/${unit}.conf`,
    enabled: `/etc/systemd/system/multi-user.target.wants/${unit}.service`,
  };
}

/** The name of the instance whose settings these are, if it has one. */
export function nameOfInstance(settingsPath = ""): string | undefined {
  return dirname(settingsPath) === SETTINGS_FOLDER ? SETTINGS_FILE.exec(basename(settingsPath))?.[1] : undefined;
}

/** What a command needs to find the service with these settings: its `--name`, or if it is not installed, its `--config`. */
export function nameOrPathOf(settingsPath: string | undefined): string | undefined {
  const path = settingsPath && resolve(settingsPath);
  const name = nameOfInstance(path);
  return path === layoutOf(name).settings ? name : path;
}

export interface Instance {
  /** Its `--name`, if it has one. */
  name: string | undefined;
  settingsFile: string;
}

function settingsFilesIn(folder: string): string[] {
  try {
    const files = existsSync(folder) ? readdirSync(folder) : [];
    return files.filter((file) => SETTINGS_FILE.test(file)).map((file) => join(folder, file));
  } catch (error) {
    throw new OperatorError(`cannot list ${folder} (${codeOf(error)}): run the command with sudo`);
  }
}

/** What `--all` means: each instance that has a settings file, in order of name. */
export function allInstances(options: { root?: string; name?: string; config?: string }): Instance[] {
  if (options.name || options.config) throw new OperatorError("--all takes no --name or --config: leave one out");
  const folder = join(options.root ?? "/", SETTINGS_FOLDER);
  const instances = settingsFilesIn(folder).map((settingsFile) => ({
    name: SETTINGS_FILE.exec(basename(settingsFile))?.[1],
    settingsFile,
  }));
  if (instances.length === 0) throw new OperatorError(`no instance is installed in ${folder}: leave out --all`);
  return instances.sort((a, b) => (a.name ?? "").localeCompare(b.name ?? "", "en", { numeric: true }));
}

const FIRST_PORT = 8787;

export async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
    server.close();
    return true;
  } catch (error) {
    if (codeOf(error) === "EADDRINUSE") return false;
    throw error;
  }
}

/** Searched for in the text, because an instance that is stopped, or whose settings do not parse, still owns its ports. */
function portsClaimedBy(settingsFile: string): number[] {
  const listens = readFileSync(settingsFile, "utf8").matchAll(/^[^#\n]*?\blisten\W*=.*?:(\d+)\s*["'”’]/gm);
  const ports = [...listens].map(([, port]) => Number(port));
  // A port that is not set is the default one.
  return ports.length < 2 ? [...ports, FIRST_PORT, FIRST_PORT + 1] : ports;
}

/** The usual pair is kept for the instance with no name. */
export async function freePorts(
  settingsFolder: string,
  isNamed: boolean,
): Promise<{ receiver: number; admin: number }> {
  const claimed = settingsFilesIn(settingsFolder).flatMap(portsClaimedBy);
  for (let receiver = isNamed ? FIRST_PORT + 2 : FIRST_PORT; ; receiver += 2) {
    const admin = receiver + 1;
    if (claimed.includes(receiver) || claimed.includes(admin)) continue;
    if ((await isFree(receiver)) && (await isFree(admin))) return { receiver, admin };
  }
}

/** ProtectHome hides the first three from the service, and PrivateTmp swaps the others for ones that a stop empties. */
const HIDDEN = /^\/(home|root|run\/user|tmp|var\/tmp)(\/|$)/;

/** The folder that keeps the service from seeing this path, if there is one. */
export function hiddenPartOf(path: string): string | undefined {
  return HIDDEN.exec(path)?.[0];
}

/** Null unless the unit hides the sheet, or the file that it links to. `root` is that of `install --root`. */
export function whySheetIsHidden(sheet: string, root = "/"): string | null {
  const onSystem = (path: string): string => (path.startsWith(`${root}/`) ? path.slice(root.length) : path);
  const hidden = hiddenPartOf(onSystem(sheet)) ?? hiddenPartOf(onSystem(realpathSync(sheet)));
  return hidden
    ? `the service cannot see into ${hidden}: copy the sheet to ${SETTINGS_FOLDER}, and set people.file to its name`
    : null;
}
