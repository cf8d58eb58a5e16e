// The one module that writes `problems`.
import { eq } from "drizzle-orm";
import type { Notice } from "../support/trouble.ts";
import { type ProblemRow, problems } from "./schema.ts";
import type { Store } from "./store.ts";

export function appendProblem(store: Store, type: ProblemRow["type"], { code, problem, remedy }: Notice): void {
  store.db.insert(problems).values({ noted_at: store.stamp(), type, code, problem, remedy }).run();
  store.announce("problems");
}

export function problemById({ db }: Store, id: number): ProblemRow | undefined {
  return db.select().from(problems).where(eq(problems.id, id)).get();
}
