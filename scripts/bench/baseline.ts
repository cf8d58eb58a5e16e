import type { JsonObject } from "../../src/lib/json.ts";
import { type EventFamily, familyOf, knownType, subjectOf } from "../../src/provider/events.ts";
import { type Records, truthOf } from "../../src/sandbox/audit.ts";
import type { Account } from "../../src/sandbox/provider/account.ts";
import type { Payload } from "../../src/sandbox/provider/payloads.ts";

/**
 * The usual integration: one read for each event, and no sweeps. It has every advantage: it starts from a perfect copy,
 * and its reads are instant, never refused, and return every field.
 */
export class Baseline {
  readonly copy: Records;
  reads = 0;
  /** The keys that each list held when it was last read, so that what has left it can be removed. */
  private readonly lists = new Map<string, string[]>();

  constructor(private readonly account: Account) {
    this.copy = structuredClone(truthOf(account));
    for (const location of account.locations.keys()) {
      for (const family of ["listing", "connection", "local_post"] as const) this.read(family, location, "");
    }
    for (const id of account.reviews.byId.keys()) this.read("interaction", 0, id);
  }

  receive(payload: Payload): void {
    const type = knownType(payload.event);
    const { locationId, reviewId } = subjectOf(payload);
    if (type) this.read(familyOf(type), Number(locationId), reviewId ?? "");
    this.reads++;
  }

  private read(family: EventFamily, location: number, reviewId: string): void {
    const { account } = this;
    type Entry = [key: string, record: JsonObject | undefined];
    const review = account.reviews.byId.get(reviewId);
    const answers: Record<EventFamily, () => Entry[]> = {
      profile: () => [[`location ${location}`, account.locations.get(location)]],
      listing: () =>
        [...(account.listings.get(location) ?? [])].map(([site, listing]) => [`listing ${location}:${site}`, listing]),
      connection: () => [...account.connections].map(([id, connection]) => [`connected_account ${id}`, connection]),
      interaction: () => [
        [`review ${reviewId}`, review],
        ...(review?.responses ?? []).map((reply): Entry => [`review_response ${reply.id}`, reply]),
      ],
      local_post: () =>
        [...account.posts].flatMap(([id, post]): Entry[] =>
          post.locationIds.includes(location) ? [[`post ${id}`, post]] : [],
        ),
      review_analytics: () => [[`review_stats ${location}`, account.stats(location)]],
    };
    const list = `${family} ${reviewId || (family === "connection" ? "" : location)}`;
    const answer = answers[family]();
    for (const key of this.lists.get(list) ?? []) this.copy.delete(key);
    for (const [key, record] of answer) if (record) this.copy.set(key, structuredClone(record));
    this.lists.set(
      list,
      answer.map(([key]) => key),
    );
  }
}
