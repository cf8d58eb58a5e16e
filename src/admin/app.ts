import { OpenAPIHono } from "@hono/zod-openapi";
import { HTTPException } from "hono/http-exception";
import { isLocked, Refusal } from "../lib/errors.ts";
import { problemResponse } from "../lib/http-server.ts";
import { inWords } from "../problems/problems.ts";
import { metricsOf } from "./metrics.ts";
import { addDocument } from "./openapi.ts";
import { refusalPage, respond } from "./page/frame.ts";
import { addPage } from "./page/routes.ts";
import type { Parts } from "./parts.ts";
import { addExplainRoute, addForgetRoute, addReportRoute } from "./routes/actions.ts";
import { addDeliveryRoutes } from "./routes/deliveries.ts";
import { addLogRoutes } from "./routes/logs.ts";
import { addMirrorRoutes } from "./routes/mirror.ts";
import { addRecordRoutes } from "./routes/records.ts";
import { addResendRoute } from "./routes/resend.ts";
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

  addLogRoutes(app, parts);
  addRecordRoutes(app, parts);
  addMirrorRoutes(app, parts);
  addDeliveryRoutes(app, parts);
  addResendRoute(app, parts);
  addReportRoute(app, parts);
  addForgetRoute(app, parts);
  addExplainRoute(app, parts);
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
