// Carries out `forget`, in the running service or on the files of a stopped one.

import { existsSync } from "node:fs";
import { eq } from "drizzle-orm";
import * as z from "zod";
import { copiesBeside, copiesIn, type InboxEvent, inboxPathOf, writingBeside } from "../../db/files.ts";
import { advance, forgottenIn, idsAt, rememberForgotten } from "../../db/forgotten.ts";
import { giveBackLog, openStore, openUpToDate, requireRoomToRewrite, rewriteFile } from "../../db/open.ts";
import { countOf } from "../../db/queries.ts";
import { reviewResponses, reviews } from "../../db/schema.ts";
import { Store } from "../../db/store.ts";
import { InboxFile, InboxInUse } from "../../inbox/inbox-file.ts";
import { InboxPurger } from "../../inbox/purger.ts";
import { type RunJob, runInChild } from "../../lib/child-process.ts";
import { MINUTE, systemClock } from "../../lib/clock.ts";
import { isDamage, isLocked, messageOf, OperatorError } from "../../lib/errors.ts";
import { giveToOwnerOf, realPath } from "../../lib/files.ts";
import { createLogger } from "../../lib/log.ts";
import { Pulse } from "../../lib/threads.ts";
import { IDLE } from "../../lib/worker.ts";
import type { Problem } from "../../problems/problems.ts";
import { describeDatabase, leapIfBehind, setAsideForeignWal } from "../continuity.ts";
import { purgeDatabase, scrubRows } from "./database.ts";
import { nothingToForget, reviewsMeant, searchInbox } from "./find.ts";

const given = z.string().trim().min(1, "must not be empty").max(1000).optional();
export const forgetRequest = z
  .strictObject({ review: given, author: given, erase: z.boolean().optional() })
  .refine(
    ({ review, author }) => (review === undefined) !== (author === undefined),
    "give either a review or an author",
  );
type ForgetRequest = z.infer<typeof forgetRequest>;

const text = z.string().nullable();
export const forgetAnswer = z.object({
  reviews: z.array(
    z.object({
      id: z.string(),
      posted_at: text,
      rating: z.number().nullable(),
      site: text,
      author_name: text,
      content: text,
      replies: z.int(),
    }),
  ),
  erased: z.boolean(),
  copies: z.array(z.string()).describe("The other files that may hold the reviews, which are not touched"),
});
export type ForgetAnswer = z.infer<typeof forgetAnswer>;

interface EraserOptions {
  store: Store;
  pulse: Pulse;
  runJob: RunJob;
  signal?: AbortSignal;
  /** The inbox file, which only the main thread may touch while the service runs. */
  inbox: {
    eventsAfter(id: number): Promise<InboxEvent[]>;
    keepForgotten(ids: string[]): Promise<void>;
    purgeInbox(): Promise<void>;
  };
  backupFolder: string | undefined;
}

/** Carries out `forget`, in the service or without it. */
export class Eraser {
  private turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: EraserOptions) {}

  /** Call before anything is read or sent: a restored database holds reviews that only the inbox file knows to be forgotten. */
  catchUpWith(forgottenInInbox: readonly string[]): void {
    const { store, pulse } = this.options;
    rememberForgotten(store, forgottenInInbox);
    scrubRows(store, pulse);
  }

  /** A worker's step, for an erasure that was cut short. */
  async resume(): Promise<number> {
    return (await this.inTurn(() => this.finish())) ? IDLE : MINUTE;
  }

  forget(request: ForgetRequest): Promise<ForgetAnswer> {
    return this.inTurn(() => this.findAndErase(request));
  }

  /** One at a time, or a rewrite would be taken to cover rows that were scrubbed after it began. */
  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.turn.then(work);
    this.turn = result.catch(() => {});
    return result;
  }

  private async findAndErase(request: ForgetRequest): Promise<ForgetAnswer> {
    const { store, pulse, backupFolder } = this.options;
    const { erase } = request;
    const inInbox = await searchInbox((id) => this.options.inbox.eventsAfter(id), request);
    const search = () => reviewsMeant(store, request, inInbox);
    const { ids, marks } = pulse.during("looking for reviews to forget", search, { isLong: true });
    if (erase) {
      if (ids.some((id) => !forgottenIn(store).has(id))) requireRoomToRewrite(store.sqlite);
      // Even if nothing was found: an erasure that was cut short may have taken the name already.
      rememberForgotten(store, [...ids, ...marks]);
      if (!(await this.finish())) {
        throw new OperatorError(
          `the rows are erased, but their old text is still in the file, as another program or a backup is reading ${store.path}: ` +
            "close that program or let it end, then run `listingsd forget` again",
        );
      }
    }
    if (ids.length === 0) throw nothingToForget(request);
    return answerFor(store, ids, backupFolder, erase);
  }

  /** Does whatever is left of every erasure. Resolves to false if a reader is in the way. */
  private async finish(): Promise<boolean> {
    const { store, pulse, inbox } = this.options;
    if (forgottenIn(store).size === 0) return true;
    await inbox.keepForgotten([...forgottenIn(store)]);
    scrubRows(store, pulse);
    await inbox.purgeInbox();
    if (idsAt(store, "scrubbed").length > 0) await this.rewriteDatabase();
    return purgeDatabase(store, pulse);
  }

  private async rewriteDatabase(): Promise<void> {
    const { store, runJob, signal } = this.options;
    try {
      giveBackLog(store.sqlite);
      // The job checks too, but a process is a lot to start each time that the worker tries again.
      requireRoomToRewrite(store.sqlite);
      await runJob(rewriteFile, [store.path], { ...writingBeside(store.path), signal });
    } catch (error) {
      if (signal?.aborted || isLocked(error) || isDamage(error)) throw error;
      giveBackLog(store.sqlite);
      throw new OperatorError(`the rows are erased, but their old text is still in ${store.path}: ${messageOf(error)}`);
    }
    store.write(() => advance(store, "scrubbed", "vacuumed"));
  }
}

function answerFor(store: Store, ids: string[], backupFolder: string | undefined, erased = false): ForgetAnswer {
  const summaries = ids.map((id) => {
    const row = store.db.select().from(reviews).where(eq(reviews.id, id)).get();
    const { posted_at = null, rating = null, site = null, author_name = null, content = null } = row ?? {};
    const replies = countOf(store, reviewResponses, eq(reviewResponses.review_id, id));
    return { id, posted_at, rating, site, author_name, content, replies };
  });
  return { reviews: summaries, erased, copies: [...copiesIn(backupFolder, store.path), ...copiesBeside(store.path)] };
}

/**
 * Carries out `forget` on the files themselves. Resolves to null if the service is running, in which case the caller
 * must ask the service.
 */
export async function forgetWhileStopped(
  database: string,
  request: ForgetRequest,
  backupFolder?: string,
  runJob: RunJob = runInChild,
): Promise<ForgetAnswer | null> {
  try {
    const sqlite = openUpToDate(database);
    try {
      if (!request.erase) return await look(new Store(sqlite, systemClock), request, backupFolder);
    } finally {
      sqlite.close();
    }
    return await erase(database, request, backupFolder, runJob);
  } catch (error) {
    if (isLocked(error))
      throw new OperatorError("another program holds the database's write lock: close it and try again");
    if (!isDamage(error)) throw error;
    throw new OperatorError(
      `${database} is damaged (${messageOf(error)}): put it right first, with \`listingsd restore --salvage\` or a backup`,
    );
  }
}

async function look(store: Store, request: ForgetRequest, backupFolder?: string): Promise<ForgetAnswer | null> {
  let file: InboxFile | undefined;
  try {
    if (existsSync(inboxPathOf(store.path))) file = new InboxFile(store.path, systemClock);
    const { ids } = reviewsMeant(store, request, await searchInbox(async (id) => file?.after(id) ?? [], request));
    if (ids.length === 0) throw nothingToForget(request);
    return answerFor(store, ids, backupFolder);
  } catch (error) {
    if (error instanceof InboxInUse) return null;
    throw error;
  } finally {
    file?.close();
  }
}

async function erase(
  database: string,
  request: ForgetRequest,
  backupFolder: string | undefined,
  runJob: RunJob,
): Promise<ForgetAnswer | null> {
  const clock = systemClock;
  const incidents: Problem[] = [];
  const copiesBefore = copiesBeside(realPath(database));
  let file: InboxFile;
  try {
    file = new InboxFile(database, clock, (incident) => incidents.push(incident));
  } catch (error) {
    if (error instanceof InboxInUse) return null;
    throw error;
  }

  let store: Store | undefined;
  try {
    giveToOwnerOf(database, file.path, `${file.path}-wal`);
    const lastKnown = file.notes.memo;
    const pulse = new Pulse();
    setAsideForeignWal(database, lastKnown, clock.now());
    store = await openStore(database, { clock, runJob, log: createLogger(clock, { write() {} }) });
    // An erasure is logged as a change, whose id must be one that no consumer has seen.
    const replaced = leapIfBehind(store, lastKnown);
    if (replaced) incidents.push(replaced);

    const purger = new InboxPurger(file);
    const inbox = {
      eventsAfter: async (id: number) => file.after(id),
      keepForgotten: async (ids: string[]) => file.forget(ids),
      purgeInbox: () => purger.purge(),
    };
    const eraser = new Eraser({ store, pulse, runJob, inbox, backupFolder });
    eraser.catchUpWith([...file.forgotten]);
    return await eraser.forget(request);
  } finally {
    file.noteIncidents(incidents);
    if (store) file.note({ memo: describeDatabase(store) });
    store?.close();
    file.close();
    const made = copiesBeside(realPath(database)).filter((copy) => !copiesBefore.includes(copy));
    giveToOwnerOf(database, ...made);
  }
}
