/** An alert that has been open for longer than this is counted, and not listed. */
export const LISTED_FOR_DAYS = 30;

const OPEN_BY_SHOP =
  "SELECT id, kind, resource_id, what, url, opened_at, days, location_id AS shop_id FROM open_alerts";

/** A chain's shops often share a name, so each is given with its store id, or else its town and number. */
const SHOP_NAME = `coalesce(
  l.name || ' (' || coalesce(nullif(l.store_id, ''), concat_ws(', ', nullif(l.city, ''), l.id)) || ')',
  'Location ' || shop_id,
  'The account')`;

const countOf = (kind: string, one: string, many: string): string =>
  `nullif(sum(kind = '${kind}' AND days <= ${LISTED_FOR_DAYS}), 0) || iif(sum(kind = '${kind}' AND days <= ${LISTED_FOR_DAYS}) = 1, ' ${one}', ' ${many}')`;

export interface ShopFigures {
  /** Null for the account itself, which has a row only while an alert touches no shop. */
  shop_id: string | null;
  shop: string;
  needs_attention: string | null;
  older: number | null;
  /** These are of the last seven days. */
  reviews: number | null;
  rating: number | null;
  rating_before: number | null;
  percent_answered: number | null;
}

/** Every live shop, with those that need attention first. */
export const SHOPS_QUERY = `
  WITH attention AS (
    SELECT shop_id,
      sum(days <= ${LISTED_FOR_DAYS}) AS open,
      sum(kind = 'broken_connections' AND days <= ${LISTED_FOR_DAYS}) AS broken,
      nullif(sum(days > ${LISTED_FOR_DAYS}), 0) AS older,
      nullif(concat_ws(', ',
        ${countOf("broken_connections", "broken connection", "broken connections")},
        ${countOf("bad_reviews", "unanswered bad review", "unanswered bad reviews")},
        ${countOf("failing_listings", "failing listing", "failing listings")},
        ${countOf("refused_posts", "refused post or reply", "refused posts or replies")}), '') AS needs_attention
    FROM (${OPEN_BY_SHOP}) GROUP BY shop_id
  ), shops AS (
    SELECT id AS shop_id FROM locations WHERE deleted_at IS NULL AND NOT archived UNION SELECT shop_id FROM attention
  )
  SELECT shop_id, ${SHOP_NAME} AS shop, needs_attention, coalesce(open, 0) AS open, older,
    w.reviews, w.rating, w.rating_before, w.bad_reviews, w.percent_answered
  FROM (SELECT s.shop_id, needs_attention, open, broken, older FROM shops s LEFT JOIN attention a ON a.shop_id IS s.shop_id)
  LEFT JOIN locations l ON l.id = shop_id
  LEFT JOIN weekly_summary w ON w.location_id = shop_id
  ORDER BY coalesce(broken, 0) > 0 DESC, open DESC, older DESC, w.bad_reviews DESC, shop`;
