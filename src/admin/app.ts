import { createRoute, OpenAPIHono } from "@hono/zod-openapi";
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { auth } from "hono/utils/basic-auth";
import { isToken } from "../receiver/admin-token.ts";
import { isLocked } from "../support/errors.ts";
import { VERSION } from "../support/version.ts";
import { answers, problemResponse, Refusal } from "./http.ts";
import { addLists } from "./lists.ts";
import { metricsOf } from "./metrics.ts";
import { CONTENT_SECURITY_POLICY, statusPage } from "./page.ts";
import type { Parts } from "./parts.ts";
import { addRepairs } from "./repairs.ts";
import { statusSchema } from "./status/schema.ts";
import { statusOf } from "./status/status.ts";

const MAX_BODY_BYTES = 16 * 1024;

/** A browser resends Basic credentials to any request that another site provokes, so only the page accepts them. */
function requireToken(token: string): MiddlewareHandler {
  return async (c, next) => {
    const isPage = c.req.path === "/";
    const bearer = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
    if (isToken(token, bearer ?? (isPage ? auth(c.req.raw)?.password : undefined))) {
      c.header("cache-control", "no-store");
      return next();
    }
    const detail = isPage
      ? "sign in with any user name, and the admin token as the password"
      : "send the admin token as Authorization: Bearer <token>";
    return problemResponse(401, detail, { "www-authenticate": isPage ? 'Basic realm="listingsd"' : "Bearer" });
  };
}

export function createAdmin(parts: Parts, token: string): OpenAPIHono {
  const app = new OpenAPIHono({
    defaultHook(result) {
      if (result.success) return;
      const faults = result.error.issues.map(({ path, message }) => [...path, message].join(": "));
      return problemResponse(400, faults.join("; "));
    },
  });
  app.use(requireToken(token));
  app.use(
    bodyLimit({ maxSize: MAX_BODY_BYTES, onError: () => problemResponse(413, "the body is over the limit of 16 KiB") }),
  );

  app.openapi(
    createRoute({
      method: "get",
      path: "/v1/status",
      summary: "Is it working?",
      responses: answers("The status", statusSchema),
    }),
    (c) => c.json(statusOf(parts), 200),
  );
  addLists(app, parts);
  addRepairs(app, parts);

  app.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  app.doc31("/v1/openapi.json", {
    openapi: "3.1.0",
    info: { title: "listingsd admin API", version: VERSION },
    security: [{ token: [] }],
  });
  app.get("/metrics", async (c) => {
    const registry = metricsOf(statusOf(parts));
    return c.body(await registry.metrics(), 200, { "content-type": registry.contentType });
  });
  app.get("/", (c) => {
    c.header("content-security-policy", CONTENT_SECURITY_POLICY);
    return c.html(statusPage(parts.store, statusOf(parts)));
  });

  app.notFound(() => problemResponse(404, "no such route: /v1/openapi.json lists them"));
  app.onError((error) => {
    if (error instanceof HTTPException && error.status === 415)
      return problemResponse(415, "send the body with Content-Type: application/json");
    if (error instanceof Refusal || error instanceof HTTPException) return problemResponse(error.status, error.message);
    if (isLocked(error))
      return problemResponse(503, "another program holds the database's write lock: close it and try again");
    if (parts.stopping.aborted) return problemResponse(503, "the service is stopping: try again in a moment");
    parts.log.error({ err: error }, "an admin request failed");
    return problemResponse(500, "the request failed: the service's log says why");
  });
  return app;
}
