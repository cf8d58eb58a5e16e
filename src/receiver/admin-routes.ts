// Checks the token, answers `status` and `reload`, and passes every other request to the workers.
import type { RequestListener } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { auth } from "hono/utils/basic-auth";
import { respond } from "../admin/page/frame.ts";
import { refusalPage, signInPage } from "../admin/page/refusals.ts";
import type { Status } from "../admin/status/schema.ts";
import type { Remote } from "../support/calls.ts";
import { messageOf } from "../support/errors.ts";
import { problemResponse } from "../support/problem-response.ts";
import { isToken } from "./admin-token.ts";
import type { Connections } from "./connections.ts";
import type { Workers } from "./protocol.ts";

const MAX_BODY_BYTES = 16 * 1024;

const isReading = (method: string): boolean => method === "GET" || method === "HEAD";

export interface Reloaded {
  /** The settings that were changed but keep their old value until a restart. */
  needs_restart: string[];
}

export interface AdminServices {
  connections: Connections;
  status(): Promise<Status>;
  reload(): Promise<Reloaded>;
  /** Gives the workers to `use`. Throws, saying why, if they are down. */
  withWorkers<Result>(use: (workers: Remote<Workers>) => Promise<Result>): Promise<Result>;
}

export interface Tokens {
  inUse(): string | undefined;
  /** `admin.read_token`, which is good for GET only. */
  readOnly(): string | undefined;
  /** The token in the settings as they are on disk now. It is good for the reload that would bring it in. */
  onDisk(): string | undefined;
}

export function adminRoutes(services: AdminServices, tokens: Tokens): RequestListener {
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
    bodyLimit({ maxSize: MAX_BODY_BYTES, onError: () => problemResponse(413, "the body is over the limit of 16 KiB") }),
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
    const answer = await services.withWorkers((workers) => workers.answer(request));
    return new Response(answer.body, answer);
  });
  app.onError((error, c) => {
    const detail = `the workers are not running (${error.message}): \`listingsd status\` says more`;
    return c.req.path === "/" ? respond(refusalPage(detail, { isLive: true }), 503) : problemResponse(503, detail);
  });
  return getRequestListener(app.fetch);
}
