import { createRoute, type OpenAPIHono } from "@hono/zod-openapi";
import { questionSchema, storySchema } from "../story/schema.ts";
import { explain } from "../story/story.ts";
import { answers } from "./http.ts";
import type { Parts } from "./parts.ts";

export function addExplain(app: OpenAPIHono, parts: Parts): void {
  const route = createRoute({
    method: "get",
    path: "/v1/explain",
    summary: "Tell what happened to one record, or after one event",
    request: { query: questionSchema },
    responses: answers("Its events, reads and changes, and what each destination got", storySchema),
  });
  app.openapi(route, async (c) => c.json(await explain(parts, c.req.valid("query")), 200));
}
