// The admin port belongs to the main thread, so that `status` and `reload` work while the workers are down.

import type { RequestListener } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { auth } from "hono/utils/basic-auth";
import { type AdminConfig, adminConfig, ensureToken, isToken, readToken } from "../config/main-thread.ts";
import type { RunningSettings } from "../config/running-settings.ts";
import type { Settings } from "../config/settings-file.ts";
import type { Connections } from "../inbox/connections.ts";
import { type Cancel, type Clock, SECOND } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { type Address, type Listener, listen, problemResponse } from "../lib/http-server.ts";
import type { Logger } from "../lib/log.ts";
import { problem, type RaisedProblems } from "../problems/problems.ts";
import { respond, signInPage, withoutWorkersPage } from "./page/frame.ts";
import type { Status } from "./status/schema.ts";

const RETRY_MS = 10 * SECOND;

export interface AdminPortOptions extends AdminServices {
  running: RunningSettings;
  problems: RaisedProblems;
  clock: Clock;
  log: Logger;
}

/** Keeps the admin port open, and holds its token. A failure here stops nothing else, and is tried again. */
export class AdminPort {
  /** The `admin.listen` that it was opened with. Undefined while it is closed. */
  address: Address | undefined;
  url = "";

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
    const { running, connections, problems, clock, log } = this.options;
    this.cancelRetry();
    if (this.isClosed) return;
    try {
      const config = this.configIn(running.settings);
      this.readOnlyToken = config.admin.read_token;
      this.token = ensureToken(config);
      problems.clear("admin_closed");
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
      problems.raise(problem("admin_closed", messageOf(error)));
      log.error(`the admin port is closed, though webhooks are being kept: ${messageOf(error)}`);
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

// Checks the token, answers `status` and `reload`, and passes every other request to the workers.

const MAX_ADMIN_BODY_BYTES = 16 * 1024;

const isReading = (method: string): boolean => method === "GET" || method === "HEAD";

export interface Reloaded {
  /** The settings that were changed but keep their old value until a restart. */
  needs_restart: string[];
}

interface AdminServices {
  connections: Connections;
  status(): Promise<Status>;
  reload(): Promise<Reloaded>;
  /** Has the workers answer. Throws, saying why, if they are down. */
  forward(request: AdminRequest): Promise<AdminResponse>;
}

export interface Tokens {
  inUse(): string | undefined;
  /** `admin.read_token`, which is good for GET only. */
  readOnly(): string | undefined;
  /** The token in the settings as they are on disk now. It is good for the reload that would bring it in. */
  onDisk(): string | undefined;
}

function adminRoutes(services: AdminServices, tokens: Tokens): RequestListener {
  const app = new Hono<{ Bindings: HttpBindings }>();

  app.use(async (c, next) => {
    // A browser resends Basic credentials to any request that another site provokes, so only the page accepts them.
    const isPage = c.req.path === "/";
    const bearer = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
    const given = bearer ?? (isPage ? auth(c.req.raw)?.password : undefined);
    const mayWrite = isToken(tokens.inUse(), given) || (c.req.path === "/v1/reload" && isToken(tokens.onDisk(), given));
    const mayRead = isToken(tokens.readOnly(), given);
    if (mayWrite || (mayRead && isReading(c.req.method))) {
      services.connections.trust(c.env.outgoing);
      c.env.outgoing.setHeader("cache-control", "no-store");
      return next();
    }
    if (mayRead) return problemResponse(403, "admin.read_token is good for GET only: send the admin token");
    if (isPage) return respond(signInPage(), 401, { "www-authenticate": 'Basic realm="listingsd"' });
    return problemResponse(401, "send the admin token as Authorization: Bearer <token>", {
      "www-authenticate": "Bearer",
    });
  });
  app.use(
    bodyLimit({
      maxSize: MAX_ADMIN_BODY_BYTES,
      onError: () => problemResponse(413, "the body is over the limit of 16 KiB"),
    }),
  );

  app.get("/v1/status", async (c) => c.json(await services.status()));
  app.post("/v1/reload", (c) =>
    services.reload().then(
      (reloaded) => c.json(reloaded),
      (error) => problemResponse(409, messageOf(error)),
    ),
  );
  app.all("*", async (c) => {
    const { method, url, headers } = c.req.raw;
    const body = isReading(method) ? undefined : await c.req.arrayBuffer();
    const request = { method, url, headers: [...headers], body: body?.byteLength ? body : undefined };
    const answer = await services.forward(request);
    return new Response(answer.body, answer);
  });
  app.onError(async (error, c) => {
    if (c.req.path === "/") return respond(withoutWorkersPage(await services.status()), 503);
    return problemResponse(503, `the workers are not running (${error.message}): \`listingsd status\` says more`);
  });
  return getRequestListener(app.fetch);
}

export interface AdminRequest {
  method: string;
  url: string;
  headers: [string, string][];
  body: ArrayBuffer | undefined;
}

export interface AdminResponse {
  status: number;
  headers: [string, string][];
  body: ArrayBuffer;
}
