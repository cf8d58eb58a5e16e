import type { DestinationStream } from "pino";
import type { Settings } from "../config/source.ts";
import type { Clock } from "../support/clock.ts";
import type { Launch } from "./protocol.ts";

export interface ReceiverOptions {
  /** Reads the settings as they are now. */
  readSettings(): Settings;
  launch: Launch;
  clock: Clock;
  /** Where both threads' log lines go. */
  output: DestinationStream;
  /** The public socket, when systemd holds it. */
  socket?: { fd: number } | undefined;
  /** The `--name` that it was installed with. */
  installedAs?: string | undefined;
  isSandbox?: boolean | undefined;
}
