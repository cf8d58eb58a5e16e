// The settings that the main thread needs. A fault anywhere else cannot keep it from receiving.

import { resolve } from "node:path";
import * as z from "zod";
import { objectOf, textOf } from "../support/json.ts";
import { isUnresolved, withoutUnresolved } from "./secrets.ts";
import { parseSettings, type Settings } from "./source.ts";
import * as value from "./values.ts";

export const database = value.text.default("listingsd.db");

export const receiver = value
  .table({
    listen: value.address.prefault("127.0.0.1:8787"),
    path: value.text
      .regex(/^\/[\w.~/-]*$/, 'must be a plain path that starts with a slash, such as "/webhooks"')
      .transform((path) => path.replace(/(.)\/+$/, "$1"))
      .default("/webhooks"),
    secret: value.secret,
    duplicate_window: value.duration.prefault("5m"),
    tls_cert: value.text.optional(),
    tls_key: value.text.optional(),
  })
  .refine(({ tls_cert, tls_key }) => !tls_cert === !tls_key, "needs both tls_cert and tls_key, or neither")
  .prefault({});

export const adminKeys = {
  listen: value.address.prefault("127.0.0.1:8788"),
  token: value.headerSafeSecret,
  read_token: value.headerSafeSecret,
};

const receiving = z.object({ database, receiver });
/** An unknown key is passed over here, so that `status` can still be reached to report it. */
const administering = z.object({ database, admin: z.object(adminKeys, value.NOT_A_TABLE).prefault({}) });

export type ReceivingConfig = z.output<typeof receiving>;
export type AdminConfig = z.output<typeof administering> & {
  /** Why `admin.token` could not be had. It stops only what uses the token. */
  tokenFault?: string | undefined;
};

/** A path in the file is relative to the file. */
export function withPathsResolved<Config extends ReceivingConfig>(config: Config, folder: string): Config {
  config.database = resolve(folder, config.database);
  config.receiver.tls_cert &&= resolve(folder, config.receiver.tls_cert);
  config.receiver.tls_key &&= resolve(folder, config.receiver.tls_key);
  return config;
}

export function receivingConfig(settings: Settings): ReceivingConfig {
  return withPathsResolved(parseSettings(receiving, settings), settings.folder);
}

export function adminConfig(settings: Settings): AdminConfig {
  const config = parseSettings(administering, { ...settings, given: withoutUnresolved(settings.given) });
  const { token } = objectOf(settings.given.admin);
  const tokenFault = isUnresolved(token) ? `admin.token ${token.unresolved}` : undefined;
  return { ...config, tokenFault, database: resolve(settings.folder, config.database) };
}

/** Whatever faults the other settings have. */
export function backupFolderIn({ given, folder }: Settings): string | undefined {
  const named = textOf(objectOf(given.backup).folder)?.trim();
  return named ? resolve(folder, named) : undefined;
}
