// The routes behind `explain`, `forget` and `report --send`.
import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import { explain } from "../../explain/explain.ts";
import { questionSchema, storySchema } from "../../explain/schema.ts";
import { OperatorError, Refusal } from "../../lib/errors.ts";
import { forgetAnswer, forgetRequest } from "../../maintenance/erasure/eraser.ts";
import { NothingToForget } from "../../maintenance/erasure/find.ts";
import { noSuchReport } from "../../reports/report.ts";
import type { Parts } from "../parts.ts";
import { answers, json } from "./shared.ts";

export function addExplainRoute(app: OpenAPIHono, parts: Parts): void {
  const route = createRoute({
    method: "get",
    path: "/v1/explain",
    summary: "Tell what happened to one record, or after one event",
    request: { query: questionSchema },
    responses: answers("Its events, reads and changes, and what each destination got", storySchema),
  });
  app.openapi(route, async (c) => c.json(await explain(parts, c.req.valid("query"), parts.installedAs), 200));
}

export function addForgetRoute(app: OpenAPIHono, { eraser, workers, log }: Parts): void {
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
      workers.find(({ name }) => name === "erasure")?.wake();
      throw error instanceof OperatorError ? new Refusal(409, error.message) : error;
    }
  });
}

const sent = z.object({ rows: z.int(), to: z.array(z.string()) });
export type SentReport = z.infer<typeof sent>;

export function addReportRoute(app: OpenAPIHono, { reporter, config, stopping }: Parts): void {
  const route = createRoute({
    method: "post",
    path: "/v1/reports/{name}/send",
    summary: "Run a report now, and queue it for its destinations",
    request: { params: z.object({ name: z.string() }) },
    responses: answers("How many rows were queued, and for whom", sent),
  });
  app.openapi(route, async (c) => {
    const { name } = c.req.valid("param");
    const job = reporter.jobs.find(({ report }) => report.name === name);
    if (!job) {
      const held = reporter.held.find((each) => each.name === name);
      if (held) throw new Refusal(409, `${held.fault}. Mend that, and run \`listingsd reload\``);
      throw new Refusal(404, `${noSuchReport(name, config.report)}. A new one needs \`listingsd reload\``);
    }
    try {
      return c.json({ rows: await job.run(stopping), to: job.report.to }, 200);
    } catch (error) {
      throw error instanceof OperatorError && !stopping.aborted ? new Refusal(409, error.message) : error;
    }
  });
}
