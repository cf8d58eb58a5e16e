import { createRoute, type OpenAPIHono, z } from "@hono/zod-openapi";
import { noSuchReport } from "../reports/report.ts";
import { OperatorError } from "../support/errors.ts";
import { answers, Refusal } from "./http.ts";
import type { Parts } from "./parts.ts";

const sent = z.object({ rows: z.int(), to: z.array(z.string()) });
export type SentReport = z.infer<typeof sent>;

export function addReports(app: OpenAPIHono, { reporter, config, stopping }: Parts): void {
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
