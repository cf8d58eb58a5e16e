import type { Command } from "commander";
import { callAdmin, ServiceDown, TokenRefused } from "../admin/client.ts";
import type { Reloaded } from "../admin/port.ts";
import { OperatorError } from "../lib/errors.ts";
import { adminOf, define, onRun, print } from "./command.ts";

export function addReload(program: Command): void {
  const description = "Have the service take the edited settings. If they are wrong, the old ones stay and it exits 1.";
  onRun(define(program, "reload", description, "reload"), async (options) => {
    const reloaded = await callAdmin<Reloaded>(adminOf(options), "/v1/reload", {}).catch((error) => {
      if (!(error instanceof ServiceDown || error instanceof TokenRefused)) throw error;
      throw new OperatorError(`${error.message}. If you have changed admin.listen or database, that needs a restart`);
    });
    const pending = reloaded.needs_restart.map(
      (key) => `The change to ${key} needs a restart: \`listingsd status\` says how.`,
    );
    print(options, reloaded, "Reloaded the settings.", ...pending);
  });
}
