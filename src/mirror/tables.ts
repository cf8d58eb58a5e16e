import type { Resource } from "../store/schema.ts";

interface Table {
  name: string;
  /** The column that holds a change's `resource_id`. */
  id: string;
  /** SQL for a change's `location_id`. */
  location: string;
}

export const TABLES: Record<Resource, Table> = {
  location: { name: "locations", id: "id", location: "id" },
  listing: { name: "listings", id: "id", location: "location_id" },
  review: { name: "reviews", id: "id", location: "location_id" },
  review_response: { name: "review_responses", id: "id", location: "location_id" },
  post: { name: "posts", id: "id", location: "location_id" },
  connected_account: { name: "connected_accounts", id: "id", location: "NULL" },
  review_stats: { name: "review_stats", id: "location_id", location: "location_id" },
};
