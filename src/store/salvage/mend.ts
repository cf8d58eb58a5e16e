// Makes the service's working state agree with what was saved. It uses only columns that every format has.
import { eq } from "drizzle-orm";
import { releaseBlocked } from "../../delivery/queue.ts";
import { clearBaselines } from "../../sync/baselines.ts";
import { restartWalks } from "../../sync/read-queue.ts";
import { forgetSweeps } from "../../sync/sweep-log.ts";
import { state } from "../schema.ts";
import type { Store } from "../store.ts";

export function mend(store: Store, hasLostEvents: boolean): void {
  store.write(() => {
    // Everything is read again as history, so that no lost record is taken for news.
    clearBaselines(store);
    forgetSweeps(store);
    restartWalks(store);
    releaseBlocked(store);
    // A database with no marker is offered the whole inbox file, and takes the events that it lacks.
    if (hasLostEvents) store.db.delete(state).where(eq(state.key, "inbox_marker")).run();
  });
}
