import type { OpenAPIHono } from "@hono/zod-openapi";
import { questionSchema } from "../../story/schema.ts";
import { explain } from "../../story/story.ts";
import { Refusal } from "../http.ts";
import type { Parts } from "../parts.ts";
import { statusOf } from "../status/status.ts";
import { activityOf } from "./activity.ts";
import { respond } from "./frame.ts";
import { overviewPage } from "./overview.ts";
import { storyPage } from "./story.ts";

async function overview(parts: Parts): Promise<Response> {
  const activity = await activityOf(parts).catch((error) => {
    if (!parts.damage.meet(error)) throw error;
    return null;
  });
  return respond(overviewPage(await statusOf(parts), activity));
}

async function story(parts: Parts, asked: object): Promise<Response> {
  const { data: question } = questionSchema.safeParse(asked);
  if (!question) throw new Refusal(400, "the address must give one `id`, `event` number or `change` number");
  return respond(storyPage(parts.config.name, await explain(parts, question), parts.store.stamp()));
}

/** A story is a query on `/`, because that is the only path where a browser's sign-in is accepted. */
export function addPage(app: OpenAPIHono, parts: Parts): void {
  app.get("/", (c) => {
    const asked = Object.entries(c.req.query()).filter(([name]) => ["id", "event", "change"].includes(name));
    return asked.length > 0 ? story(parts, Object.fromEntries(asked)) : overview(parts);
  });
}
