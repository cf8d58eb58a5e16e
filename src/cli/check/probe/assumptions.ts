const SMALLER_PAGES = "It follows the pages it is given, and asks for 20 after a refusal. Sweeps cost more requests.";
const NEXT_WORDING = "It tries the other wording after a refusal, and keeps the one that works.";
const WALK_HEALS =
  "The review_counts sweep warns and searches less and less often. The reviews_full sweep still heals.";
const FALSE_CHANGES = "The two reads overwrite each other and log false changes. Please report this.";

/** What `check --provider` tries: the claim, then what listingsd does where the provider differs. */
export const ASSUMPTIONS = {
  rate_headers: ["Answers carry rate-limit headers", "It keeps to the plan by its own count."],
  plan: ["The provider's limits are those in the settings", "It obeys headers and 429s. Set provider.plan to match."],
  location_page: ["Locations come 100 to a page", SMALLER_PAGES],
  account_id: ["Locations carry an accountId", "A new key is accepted only if it shows a known location."],
  archived_unlisted: ["The list leaves out archived locations", "It mirrors them from the list, and saves a read."],
  ids_parameter: ["Locations by id takes `ids`", NEXT_WORDING],
  location_fields: ["A location reads the same in the list and by id", FALSE_CHANGES],
  refusal: ["A badly worded request gets HTTP 400", "Any refusal makes it try the next wording."],
  review_page: ["The rollup comes 100 to a page", SMALLER_PAGES],
  sort_wording: ["`sortOrder` is a bare word", NEXT_WORDING],
  newest_first: [
    "NEWEST_FIRST sorts by date",
    "It tolerates a few dates out of order. With no order, the reviews sweep warns and reads every page slowly.",
  ],
  ratings: ["Ratings run from 1 to 5", "reviews.rating is null outside that, and reviews.record has the value."],
  only_reviews: ["Everything in the rollup is a review", "It mirrors the rest too: filter on record ->> 'type'."],
  cursor: ["A cursor continues after its review", "A broken walk is reported, and deletes nothing."],
  steady_fields: [
    "A review reads the same twice",
    "Links to pictures log no change. A warning names any other such field: list it in provider.ignore_fields.",
  ],
  last_responded: [
    "LAST_RESPONDED puts the latest replies first",
    "A reply whose webhook is lost may wait for the reviews_full sweep.",
  ],
  unnested_replies: ["Lists do not nest replies", "It needs nothing else: replies can still be read by id."],
  replies_by_id: ["A review read by id has its replies", "Replies may be missing from the mirror. Please report this."],
  review_fields: ["A review reads the same in the rollup and by id", FALSE_CHANGES],
  unknown_id: ["A read by id leaves out an unknown id", "It skips a null, and halves a batch that fails."],
  rating_filter: ["The rollup obeys `ratingFilters`", WALK_HEALS],
  end_date: ["The rollup obeys `endDate`", WALK_HEALS],
  start_date: ["The rollup obeys `startDate`", "It needs nothing else: counts are narrowed with endDate alone."],
  utc_days: [
    "Date filters are UTC days, with the last included",
    "It needs nothing else: it takes the boundary from the newest review on the page.",
  ],
  empty_list: ["A list with no matches is an empty array", "A null list is read as empty when its total is 0."],
  total_count: ["`totalCount` counts all matches", WALK_HEALS],
  account_page: ["Connected accounts accept a page of 100", SMALLER_PAGES],
  location_reads: ["The key may read a location that it lists", "Only the refused reads fail. The others go on."],
  listing_sites: ["Each listing has a `site` with an id", "It cannot mirror such a listing. Please report this."],
  location_review_page: ["A location's reviews come 100 to a page", SMALLER_PAGES],
  post_page: [
    "Posts accept a page of 50, with no `tag`",
    "It asks for 20 after a refusal. If that is refused too, the read fails and deletes nothing.",
  ],
  bulk_post_page: ["Multi-location posts accept a page of 50, with `tag`", SMALLER_PAGES],
  overview: ["The review overview is a list of `stats`", "That read fails, and review_stats stays as it was."],
} as const satisfies Record<string, readonly [claim: string, handling: string]>;

export type AssumptionName = keyof typeof ASSUMPTIONS;

/** `seen` goes into bug reports, so it holds only our own words, counts, statuses, error codes and field names. */
export interface Verdict {
  result: "confirmed" | "differs" | "could not tell";
  seen?: string;
}

export const CONFIRMED: Verdict = { result: "confirmed" };
export const differs = (seen: string): Verdict => ({ result: "differs", seen });
export const unclear = (seen: string): Verdict => ({ result: "could not tell", seen });

/** Hands over the verdict on one assumption. */
export type Tell = (name: AssumptionName, verdict: Verdict) => void;
