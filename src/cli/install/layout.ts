import { basename, dirname } from "node:path";
import { OperatorError } from "../../lib/errors.ts";

export const BINARY = "/usr/local/bin/listingsd";
export const SETTINGS_FOLDER = "/etc/listingsd";

/** With the prefix, this fits the 31 characters of a user name. */
const NAME = "[a-z0-9][a-z0-9-]{0,20}";
/** The name of an instance's settings file, with the instance's own name captured. */
export const SETTINGS_FILE = new RegExp(`^listingsd(?:-(${NAME}))?\\.toml$`);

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
