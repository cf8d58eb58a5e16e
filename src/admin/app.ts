import { OpenAPIHono } from "@hono/zod-openapi";
import { HTTPException } from "hono/http-exception";
import type { DamageNote } from "../db/damage-note.ts";
import { isLocked, Refusal } from "../lib/errors.ts";
import { problemResponse } from "../lib/http-server.ts";
import type { Logger } from "../lib/log.ts";
import { inWords } from "../problems/problems.ts";
import { refusalPage, respond } from "./page/frame.ts";

interface AdminOptions {
  damage: DamageNote;
  log: Logger;
  stopping: AbortSignal;
}

/** What the workers' routes are added to. The main thread has checked the token and the size of the body. */
export function createAdmin(options: AdminOptions): OpenAPIHono {
  const app = new OpenAPIHono({
    defaultHook(result) {
      if (result.success) return;
      const faults = result.error.issues.map(({ path, message }) => [...path, message].join(": "));
      return problemResponse(400, faults.join("; "));
    },
  });

  app.notFound(() => problemResponse(404, "no such route: /v1/openapi.json lists them"));
  app.onError((error, c) => {
    const { status, message } = refusalFor(options, error);
    return c.req.path === "/"
      ? respond(refusalPage(message, { isLive: status >= 500 }), status)
      : problemResponse(status, message);
  });
  return app;
}

function refusalFor(options: AdminOptions, error: Error): Refusal {
  if (error instanceof HTTPException && error.status === 415)
    return new Refusal(415, "send the body with Content-Type: application/json");
  if (error instanceof Refusal || error instanceof HTTPException) return error;
  if (isLocked(error))
    return new Refusal(503, "another program holds the database's write lock: close it and try again");
  const damage = options.damage.meet(error);
  if (damage) return new Refusal(500, inWords(damage));
  if (options.stopping.aborted) return new Refusal(503, "the service is stopping: try again in a moment");
  options.log.error({ err: error }, "an admin request failed");
  return new Refusal(500, "the request failed: the service's log says why");
}
