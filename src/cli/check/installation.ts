// What only an installed instance can get wrong: files that its user cannot read, and units that lag behind the settings.
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Config } from "../../config/config.ts";
import { forInstance } from "../../lib/text.ts";
import { type Layout, layoutOf, nameOfInstance, whySheetIsHidden } from "../install/layout.ts";
import { addressIn, serviceUnit, socketUnit } from "../install/templates.ts";
import { type Finding, failure, note, ok } from "./finding.ts";

function textOf(path: string): string {
  return existsSync(path) ? readFileSync(path, "utf8") : "";
}

function checkUnits(layout: Layout, config: Config, install: string): Finding {
  const socket = { found: textOf(layout.socket), wanted: socketUnit(layout, config.receiver.listen) };
  const [found = "nothing", wanted] = [addressIn(socket.found), addressIn(socket.wanted)];
  if (found !== wanted)
    return failure(`${layout.unit}.socket listens on ${found}, but receiver.listen is ${wanted}: run ${install}`);
  return socket.found === socket.wanted && textOf(layout.service) === serviceUnit(layout, config)
    ? ok("systemd's units match the settings")
    : note(`systemd's units were written for other settings, or by another version: run ${install}`);
}

/** Root may read and write anything, so under sudo this and every later check is made as the service's user. */
function becomeServiceUser({ unit, settings }: Layout, install: string): Finding[] {
  if (process.getuid?.() !== 0) return [];
  try {
    process.setgid?.(unit);
    // Node's types lack initgroups.
    (process as unknown as { initgroups(user: string, group: string): void }).initgroups(unit, unit);
    process.setuid?.(unit);
    accessSync(settings, constants.R_OK);
    return [];
  } catch {
    return [failure(`the user ${unit} cannot read ${settings}, so the service cannot start or reload: run ${install}`)];
  }
}

/** The sheet was read as whoever ran the command, and outside the unit. */
function checkSheetAccess(sheet: string, { unit }: Layout, install: string): Finding[] {
  try {
    accessSync(sheet, constants.R_OK);
  } catch {
    return [failure(`the user ${unit} cannot read ${sheet}, so nobody in it is told: run ${install}`)];
  }
  const hidden = whySheetIsHidden(sheet);
  return hidden ? [failure(hidden)] : [];
}

/** Finds nothing unless these are the settings of an installed instance. */
export function checkInstallation(settingsPath: string | undefined, config: Config): Finding[] {
  const path = settingsPath && resolve(settingsPath);
  const name = nameOfInstance(path);
  const layout = layoutOf(name);
  if (path !== layout.settings || !existsSync(layout.service)) return [];
  const install = forInstance(name, "`listingsd install`");
  return [
    checkUnits(layout, config, install),
    ...becomeServiceUser(layout, install),
    ...(config.sheet ? checkSheetAccess(config.sheet.path, layout, install) : []),
  ];
}
