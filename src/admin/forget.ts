import { createRoute, type OpenAPIHono } from "@hono/zod-openapi";
import { forgetAnswer, forgetRequest } from "../erasure/eraser.ts";
import { NothingToForget } from "../erasure/find.ts";
import { OperatorError } from "../support/errors.ts";
import { answers, json, Refusal } from "./http.ts";
import type { Parts } from "./parts.ts";

export function addForget(app: OpenAPIHono, { eraser, workers, log }: Parts): void {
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
