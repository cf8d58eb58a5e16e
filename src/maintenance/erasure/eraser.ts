import { eq } from "drizzle-orm";
import * as z from "zod";
import { copiesBeside, copiesIn } from "../../db/files.ts";
import { forgottenIn, rememberForgotten } from "../../db/forgotten.ts";
import { countOf } from "../../db/queries.ts";
import { reviewResponses, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { MINUTE } from "../../lib/clock.ts";
import { OperatorError } from "../../lib/errors.ts";
import type { Pulse } from "../../lib/threads.ts";
import { IDLE } from "../../lib/worker.ts";
import { purgeDatabase, scrubRows } from "./database.ts";
import { reviewsBy, reviewWithId } from "./find.ts";

const given = z.string().trim().min(1, "must not be empty").max(1000).optional();
export const forgetRequest = z
  .strictObject({ review: given, author: given, erase: z.boolean().optional() })
  .refine(
    ({ review, author }) => (review === undefined) !== (author === undefined),
    "give either a review or an author",
  );
export type ForgetRequest = z.infer<typeof forgetRequest>;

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

export interface EraserOptions {
  store: Store;
  pulse: Pulse;
  /** The inbox file, which only the main thread may touch while the service runs. */
  inbox: { keepForgotten(ids: string[]): Promise<void>; purgeInbox(): Promise<void> };
  backupFolder: string | undefined;
}

/** Carries out `forget`, in the service or without it. */
export class Eraser {
  constructor(private readonly options: EraserOptions) {}

  /** Call before anything is read or sent: a restored database holds reviews that only the inbox file knows to be forgotten. */
  catchUpWith(forgottenInInbox: readonly string[]): void {
    const { store, pulse } = this.options;
    rememberForgotten(store, forgottenInInbox);
    scrubRows(store, pulse);
  }

  /** A worker's step, for an erasure that was cut short. */
  async resume(): Promise<number> {
    return (await this.finish()) ? IDLE : MINUTE;
  }

  async forget(request: ForgetRequest): Promise<ForgetAnswer> {
    const { store, pulse, backupFolder } = this.options;
    const { author, erase } = request;
    const ids = pulse.during("looking for reviews to forget", () => reviewsMeant(store, request), { isLong: true });
    if (erase) {
      rememberForgotten(store, ids, author);
      if (!(await this.finish())) {
        throw new OperatorError(
          `the rows are erased, but their old text is still in the file, as another program or a backup is reading ${store.path}: ` +
            "close that program or let it end, then run `listingsd forget` again",
        );
      }
    }
    return answerFor(store, ids, backupFolder, erase);
  }

  /** Does whatever is left of every erasure. Resolves to false if a reader is in the way. */
  private async finish(): Promise<boolean> {
    const { store, pulse, inbox } = this.options;
    if (forgottenIn(store).size === 0) return true;
    await inbox.keepForgotten([...forgottenIn(store)]);
    scrubRows(store, pulse);
    await inbox.purgeInbox();
    return purgeDatabase(store, pulse);
  }
}

export function reviewsMeant(store: Store, { review = "", author }: ForgetRequest): string[] {
  return author === undefined ? reviewWithId(store, review) : reviewsBy(store, author);
}

export function answerFor(store: Store, ids: string[], backupFolder: string | undefined, erased = false): ForgetAnswer {
  const summaries = ids.map((id) => {
    const row = store.db.select().from(reviews).where(eq(reviews.id, id)).get();
    const { posted_at = null, rating = null, site = null, author_name = null, content = null } = row ?? {};
    const replies = countOf(store, reviewResponses, eq(reviewResponses.review_id, id));
    return { id, posted_at, rating, site, author_name, content, replies };
  });
  return { reviews: summaries, erased, copies: [...copiesIn(backupFolder, store.path), ...copiesBeside(store.path)] };
}
