// The routes behind `explain`, `forget` and `report --send`.
import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import type { Sources } from "../../explain/entries.ts";
import { explain } from "../../explain/explain.ts";
import { questionSchema, storySchema } from "../../explain/schema.ts";
import { OperatorError, Refusal } from "../../lib/errors.ts";
import type { Logger } from "../../lib/log.ts";
import type { Worker } from "../../lib/worker.ts";
import { type Eraser, forgetAnswer, forgetRequest } from "../../maintenance/erasure/eraser.ts";
import { NothingToForget } from "../../maintenance/erasure/find.ts";
import { noSuchReport } from "../../reports/report.ts";
import type { ReportScheduler } from "../../reports/scheduler.ts";
import { answers, json } from "./shared.ts";

export function addExplainRoute(app: OpenAPIHono, sources: Sources, installedAs: string | undefined): void {
  const route = createRoute({
    method: "get",
    path: "/v1/explain",
    summary: "Tell what happened to one record, or after one event",
    request: { query: questionSchema },
    responses: answers("Its events, reads and changes, and what each destination got", storySchema),
  });
  app.openapi(route, async (c) => c.json(await explain(sources, c.req.valid("query"), installedAs), 200));
}

/** `resumer` finishes an erasure that was cut short. */
export function addForgetRoute(app: OpenAPIHono, eraser: Eraser, resumer: Worker, log: Logger): void {
  const route = createRoute({
    method: "post",
    path: "/v1/forget",
    summary: "List one review, or one author's. With `erase`, erase the name and words for good",
    request: { body: { ...json(forgetRequest), required: true } },
    responses: answers("The reviews, and the copies that were not touched", forgetAnswer),
  });
  app.openapi(route, async (c) => {
    try {
      const answer = await eraser.forget(c.req.valid("json"));
      if (answer.erased) log.info({ reviews: answer.reviews.map(({ id }) => id) }, "forgot reviews");
      return c.json(answer, 200);
    } catch (error) {
      if (error instanceof NothingToForget) throw new Refusal(404, error.message);
      resumer.wake();
      throw error instanceof OperatorError ? new Refusal(409, error.message) : error;
    }
  });
}

const sent = z.object({ rows: z.int(), to: z.array(z.string()) });
export type SentReport = z.infer<typeof sent>;

export function addReportRoute(app: OpenAPIHono, scheduler: ReportScheduler, stopping: AbortSignal): void {
  const route = createRoute({
    method: "post",
    path: "/v1/reports/{name}/send",
    summary: "Run a report now, and queue it for its destinations",
    request: { params: z.object({ name: z.string() }) },
    responses: answers("How many rows were queued, and for whom", sent),
  });
  app.openapi(route, async (c) => {
    const { name } = c.req.valid("param");
    const job = scheduler.reports.find(({ report }) => report.name === name);
    if (!job) {
      const held = scheduler.held.find((each) => each.name === name);
      if (held) throw new Refusal(409, `${held.fault}. Mend that, and run \`listingsd reload\``);
      throw new Refusal(
        404,
        `${noSuchReport(
          name,
          scheduler.reports.map(({ report }) => report),
        )}. A new one needs \`listingsd reload\``,
      );
    }
    try {
      return c.json({ rows: await job.sendNow(stopping), to: job.recipients.map((each) => each.name) }, 200);
    } catch (error) {
      throw error instanceof OperatorError && !stopping.aborted ? new Refusal(409, error.message) : error;
    }
  });
}
