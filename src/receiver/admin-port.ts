// The admin port belongs to the main thread, so that `status` and `reload` work while the workers are down.
import { type AdminConfig, adminConfig } from "../config/receiving.ts";
import type { Settings } from "../config/source.ts";
import { type Cancel, type Clock, SECOND } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import { type Address, type Listener, listen } from "../support/listener.ts";
import type { Logger } from "../support/log.ts";
import { type AdminServices, adminRoutes } from "./admin-routes.ts";
import { ensureToken, readToken } from "./admin-token.ts";
import type { RunningSettings } from "./running-settings.ts";

const RETRY_MS = 10 * SECOND;

export interface AdminPortOptions extends AdminServices {
  running: RunningSettings;
  clock: Clock;
  log: Logger;
}

/** Keeps the admin port open, and holds its token. A failure here stops nothing else, and is tried again. */
export class AdminPort {
  /** The `admin.listen` that it was opened with. Undefined while it is closed. */
  address: Address | undefined;
  url = "";
  /** Why it could not be opened or given a token, or null. */
  fault: string | null = null;

  private token: string | undefined;
  private readOnlyToken: string | undefined;
  private listener: Listener | undefined;
  private opening: Promise<void> = Promise.resolve();
  private cancelRetry: Cancel = () => {};
  private isClosed = false;

  constructor(private readonly options: AdminPortOptions) {}

  /** Opens the port if it is closed, and takes the current token. Calls take turns, so that only one of them listens. */
  open(): Promise<void> {
    this.opening = this.opening.then(() => this.tryToOpen());
    return this.opening;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.opening;
    this.cancelRetry();
    await this.listener?.close();
  }

  /** The token's file lies beside the database and is easily removed with it, which would lock `status` out. */
  restoreTokenFile(): void {
    try {
      if (this.token) ensureToken(this.configIn(this.options.running.settings), this.token);
    } catch (error) {
      this.options.log.error(messageOf(error));
    }
  }

  private async tryToOpen(): Promise<void> {
    const { running, connections, clock, log } = this.options;
    this.cancelRetry();
    if (this.isClosed) return;
    try {
      const config = this.configIn(running.settings);
      this.readOnlyToken = config.admin.read_token;
      this.token = ensureToken(config);
      this.fault = null;
      if (this.listener) return;
      const routes = adminRoutes(this.options, {
        inUse: () => this.token,
        readOnly: () => this.readOnlyToken,
        onDisk: () => this.tokenOnDisk(),
      });
      this.listener = await listen(routes, { on: config.admin.listen, setting: "admin.listen" });
      connections.watch(this.listener.server);
      this.address = config.admin.listen;
      this.url = this.listener.url;
    } catch (error) {
      this.fault = messageOf(error);
      log.error(`the admin port is closed, though webhooks are being kept: ${this.fault}`);
      this.cancelRetry = clock.after(RETRY_MS, () => void this.open());
    }
  }

  private tokenOnDisk(): string | undefined {
    try {
      return readToken(this.configIn(this.options.running.read()));
    } catch {
      return undefined;
    }
  }

  /** The token's file stays beside the database in use, even if the settings now name another. */
  private configIn(settings: Settings): AdminConfig {
    return { ...adminConfig(settings), database: this.options.running.config.database };
  }
}
