import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export function pathOf(program) {
  return process.env.PATH.split(delimiter)
    .map((folder) => join(folder, program))
    .find(existsSync);
}

/** Whether to skip a test for want of a program. `.ci/run` installs them all and forbids skipping. */
export function lacks(...programs) {
  return !process.env.LISTINGSD_TEST_EVERYTHING && !programs.every(pathOf);
}
