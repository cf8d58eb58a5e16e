import { OpenAPIHono } from "@hono/zod-openapi";
import { HTTPException } from "hono/http-exception";
import { isLocked } from "../support/errors.ts";
import { problemResponse } from "../support/problem-response.ts";
import { inWords } from "../support/trouble.ts";
import { addDeliveryRepairs } from "./delivery-repairs.ts";
import { addExplain } from "./explain.ts";
import { addForget } from "./forget.ts";
import { Refusal } from "./http.ts";
import { addLists } from "./lists.ts";
import { metricsOf } from "./metrics.ts";
import { addMirrorRepairs } from "./mirror-repairs.ts";
import { addDocument } from "./openapi.ts";
import { respond } from "./page/frame.ts";
import { refusalPage } from "./page/refusals.ts";
import { addPage } from "./page/routes.ts";
import type { Parts } from "./parts.ts";
import { addReports } from "./reports.ts";
import { addResend } from "./resend.ts";
import { addState } from "./state.ts";
import { statusOf } from "./status/status.ts";

/** The routes that the workers answer. The main thread has checked the token and the size of the body. */
export function createAdmin(parts: Parts): OpenAPIHono {
  const app = new OpenAPIHono({
    defaultHook(result) {
      if (result.success) return;
      const faults = result.error.issues.map(({ path, message }) => [...path, message].join(": "));
      return problemResponse(400, faults.join("; "));
    },
  });

  addLists(app, parts);
  addState(app, parts);
  addMirrorRepairs(app, parts);
  addDeliveryRepairs(app, parts);
  addResend(app, parts);
  addReports(app, parts);
  addForget(app, parts);
  addExplain(app, parts);
  addDocument(app);

  app.get("/metrics", async (c) => {
    const registry = metricsOf(await statusOf(parts));
    return c.body(await registry.metrics(), 200, { "content-type": registry.contentType });
  });
  addPage(app, parts);

  app.notFound(() => problemResponse(404, "no such route: /v1/openapi.json lists them"));
  app.onError((error, c) => {
    const { status, message } = refusalFor(parts, error);
    return c.req.path === "/"
      ? respond(refusalPage(message, { isLive: status >= 500 }), status)
      : problemResponse(status, message);
  });
  return app;
}

function refusalFor(parts: Parts, error: Error): Refusal {
  if (error instanceof HTTPException && error.status === 415)
    return new Refusal(415, "send the body with Content-Type: application/json");
  if (error instanceof Refusal || error instanceof HTTPException) return error;
  if (isLocked(error))
    return new Refusal(503, "another program holds the database's write lock: close it and try again");
  const damage = parts.damage.meet(error);
  if (damage) return new Refusal(500, inWords(damage));
  if (parts.stopping.aborted) return new Refusal(503, "the service is stopping: try again in a moment");
  parts.log.error({ err: error }, "an admin request failed");
  return new Refusal(500, "the request failed: the service's log says why");
}
