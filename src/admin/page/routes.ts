import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Sources } from "../../explain/entries.ts";
import { explain } from "../../explain/explain.ts";
import { find } from "../../explain/find.ts";
import { questionSchema } from "../../explain/schema.ts";
import { Refusal } from "../../lib/errors.ts";
import type { StatusReporter } from "../status/status.ts";
import { activityOf } from "./activity.ts";
import { addressIn } from "./address.ts";
import { type HtmlPage, respond } from "./frame.ts";
import { businessOf, frontPage } from "./front.ts";
import { Queries } from "./queries.ts";
import { servicePage } from "./service.ts";
import { storyPage } from "./story.ts";
import { viewAt } from "./views.ts";

/** Every page is a query on `/`, because that is the only path where a browser's sign-in is accepted. */
export function addPage(app: OpenAPIHono, sources: Sources, reporter: StatusReporter, timezone: string): void {
  const { store } = sources;
  const { name, situation, damage } = reporter.sources;

  /** The page that says what to do about damage must not fail because of it. */
  function nullIfDamaged(error: unknown): null {
    if (!damage.meet(error)) throw error;
    return null;
  }

  async function pageFor(query: Record<string, string>): Promise<HtmlPage> {
    const view = {
      name,
      timezone,
      now: store.stamp(),
      behind: await (async () => sources.freshness.behind())().catch(nullIfDamaged),
      queries: new Queries(sources, null),
    };
    const asked = Object.entries(query).filter(([key]) => ["id", "event", "change"].includes(key));
    if (asked.length > 0) {
      const { data: question } = questionSchema.safeParse(Object.fromEntries(asked));
      if (!question) throw new Refusal(400, "the address must give one `id`, `event` number or `change` number");
      const { topic } = await find(sources, question);
      return storyPage(store, view, topic, await explain(sources, question, situation.installedAs));
    }
    const address = addressIn(query);
    if (address.page === "service") {
      const activity = await activityOf(sources).catch(nullIfDamaged);
      return servicePage(view, await reporter.status(), activity);
    }
    const page = await viewAt(view, address);
    if (page) return page;
    const status = await reporter.status();
    const whenNoShops = status.mirror ? "No shop has been read yet." : "Shops appear here once there is an API key.";
    const business = await businessOf(view, whenNoShops).catch(nullIfDamaged);
    return frontPage(view, business ? status : await reporter.status(), business);
  }

  app.get("/", async (c) => respond(await pageFor(c.req.query())));
}
