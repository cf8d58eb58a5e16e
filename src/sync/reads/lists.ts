import { saveAccounts } from "../../mirror/accounts.ts";
import { saveListings } from "../../mirror/listings.ts";
import { savePosts } from "../../mirror/posts.ts";
import { saveStats } from "../../mirror/stats.ts";
import type { Account, Listing, Post, Stats } from "../../provider/records.ts";
import { paged } from "./paged.ts";

export const readConnections = paged<Account>({
  lists: [(client, _, from) => client.accounts(from)],
  save: ({ mirror }, _, page, origin) => saveAccounts(mirror, page, origin),
  lacks: "connected_account",
  namedTable: "connected_accounts",
});

export const readListings = paged<Listing>({
  lists: [(client, locationId) => client.listings(locationId)],
  save: ({ mirror }, read, page, origin) => saveListings(mirror, read.key, page, origin),
  lacks: "listing",
  namedTable: "listings",
});

export const readPosts = paged<Post>({
  lists: [
    (client, locationId, from) => client.posts(locationId, from),
    (client, locationId, from) => client.bulkPosts(locationId, from),
  ],
  save: ({ mirror }, read, page, origin) => savePosts(mirror, read.key, page, origin),
  lacks: "post",
});

export const readStats = paged<Stats>({
  lists: [(client, locationId) => client.stats(locationId)],
  save: ({ mirror }, _, page, origin) => saveStats(mirror, page, origin),
});
