// Erases forgotten reviews from the database. Each stage is recorded as it ends, so the work can be killed and resumed.

import { eq, inArray } from "drizzle-orm";
import { forgetFlags } from "../../alerts/alert-log.ts";
import { appendChange, rewriteChanges, rewriteSnapshots } from "../../db/change-log.ts";
import { scrubEvents } from "../../db/event-log.ts";
import { advance, dropAuthorHints, forgottenIn, idsAt, rememberForgotten } from "../../db/forgotten.ts";
import { versionOf } from "../../db/migrations.ts";
import { rewrite } from "../../db/open.ts";
import { reviewResponses, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { scrubErrors } from "../../delivery/sending/queue.ts";
import { parseJson } from "../../lib/json.ts";
import { Pulse } from "../../lib/threads.ts";
import { scrubLinks } from "../../mirror/sync/read-queue.ts";
import { scrubPrevious, scrubReply, scrubReview } from "../../provider/scrub.ts";
import { scrubReports } from "./reports.ts";

/** Well under SQLite's limit on the values in one statement. */
const IDS_AT_ONCE = 2000;
const READER_PATIENCE_MS = 2000;

const KINDS = [
  { name: "review", table: reviews, reviewId: reviews.id, scrub: scrubReview },
  { name: "review_response", table: reviewResponses, reviewId: reviewResponses.review_id, scrub: scrubReply },
];

/** Erases the forgotten reviews from a restored or salvaged file, before it takes the database's place. */
export function forgetAgain(store: Store, ids: readonly string[]): void {
  if (ids.length === 0) return;
  const { applied, latest } = versionOf(store.sqlite);
  if (applied < latest) {
    // The file keeps its format, so that an older version can still open it. The next start records the erasure.
    store.write(() => scrubEverywhere(store, ids, new Set(ids)));
    rewrite(store.sqlite);
    return;
  }
  const pulse = new Pulse();
  rememberForgotten(store, ids);
  scrubRows(store, pulse);
  purgeDatabase(store, pulse);
}

/** Takes the newly forgotten reviews out of every row, and announces that, in one commit. */
export function scrubRows(store: Store, pulse: Pulse): void {
  dropAuthorHints(store);
  const ids = idsAt(store, "remembered");
  if (ids.length === 0) return;
  function scrubAll(): void {
    scrubEverywhere(store, ids, forgottenIn(store));
    advance(store, "remembered", "scrubbed");
  }
  pulse.during("erasing a review", () => store.write(scrubAll), { isLong: true });
}

/** Works on a file of any format. */
function scrubEverywhere(store: Store, ids: readonly string[], forgotten: ReadonlySet<string>): void {
  const has = (table: string, column: string): boolean =>
    store.sqlite.prepare("SELECT 1 FROM pragma_table_info(?) WHERE name = ?").get(table, column) !== undefined;
  if (has("reports", "rows")) scrubReports(store, ids);
  for (let from = 0; from < ids.length; from += IDS_AT_ONCE) {
    const some = ids.slice(from, from + IDS_AT_ONCE);

    scrubSome(store, some, has("snapshots", "change_id"));
    if (has("alerts", "dismissed_by")) forgetFlags(store, some);
  }
  scrubEvents(store, forgotten);
}

function scrubSome(store: Store, reviewIds: string[], hasSnapshots: boolean): void {
  const { db } = store;
  const subjects = reviewIds.map((id) => `interaction ${id}`);
  for (const { name, table, reviewId, scrub } of KINDS) {
    const scrubbed = (json: string): string => JSON.stringify(scrub(parseJson(json)));
    const rows = db.select().from(table).where(inArray(reviewId, reviewIds)).all();
    const ids = name === "review" ? reviewIds : rows.map(({ id }) => id);
    subjects.push(...ids.map((id) => `${name} ${id}`));
    rewriteChanges(store, name, ids, ({ record, previous }) => ({
      record: scrubbed(record),
      previous: previous && JSON.stringify(scrubPrevious(parseJson(previous))),
    }));
    if (hasSnapshots) rewriteSnapshots(store, name, ids, scrubbed);
    for (const { id, location_id, deleted_at, record: whole } of rows) {
      const record = scrubbed(whole);
      db.update(table).set({ author_name: null, content: null, record }).where(eq(table.id, id)).run();
      // An update would bring a deleted record back to life in a consumer's copy.
      const [verb, previous] = deleted_at === null ? ["updated", '{"forgotten":null}'] : ["deleted", null];
      appendChange(store, { type: `${name}.${verb}`, resource_id: id, location_id, source: "sweep", record, previous });
    }
  }
  db.update(reviews).set({ url: null }).where(inArray(reviews.id, reviewIds)).run();
  scrubLinks(store, reviewIds);
  scrubErrors(store, subjects);
}

/**
 * Removes the old copies of scrubbed rows, which linger in free pages, in the unused parts of live pages and in the
 * write-ahead log. Returns false if a reader keeps the log from being emptied.
 */
export function purgeDatabase(store: Store, pulse: Pulse): boolean {
  function purge(): boolean {
    if (idsAt(store, "scrubbed").length > 0) {
      rewrite(store.sqlite);
      store.write(() => advance(store, "scrubbed", "vacuumed"));
    }
    if (idsAt(store, "vacuumed").length === 0) return true;
    if (!emptyLog(store)) return false;
    store.write(() => advance(store, "vacuumed", "erased"));
    return true;
  }
  return pulse.during("rewriting the database to erase a review", purge, { isLong: true });
}

function emptyLog({ sqlite }: Store): boolean {
  sqlite.pragma(`busy_timeout = ${READER_PATIENCE_MS}`);
  try {
    const isBusy = sqlite.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    return !isBusy;
  } finally {
    sqlite.pragma("busy_timeout = 0");
  }
}
