// What a view's address may say. Every link is relative, so the views work under any path.

import { z } from "zod";
import { ALERT_NAMES } from "../../alerts/kinds/index.ts";
import { Refusal } from "../../lib/errors.ts";

const day = z.iso.date().regex(/^(19|2\d)/);

const addressSchema = z
  .object({
    page: z.enum(["shops", "reviews", "alerts", "dismissed", "edits", "profile", "service"]),
    shop: z.string(),
    alert: z.coerce.number().int().min(1),
    q: z.string().max(200),
    sort: z.enum(["attention", "name", "rating", "trend", "reviews", "unanswered"]),
    kind: z.enum(ALERT_NAMES),
    stars: z.enum(["bad", "1", "2", "3", "4", "5"]),
    unanswered: z.literal("1"),
    removed: z.literal("1"),
    from: day,
    to: day,
    /** Which page of a list, from 1. */
    p: z.coerce.number().int().min(1).max(100_000),
  })
  .partial();

export type Address = z.infer<typeof addressSchema>;

/** A form sends its empty fields too, and they mean nothing. */
export function addressIn(query: Record<string, string>): Address {
  const given = Object.entries(query).flatMap(([name, value]) => (value.trim() ? [[name, value.trim()]] : []));
  const { data, error } = addressSchema.safeParse(Object.fromEntries(given));
  if (data) return data;
  throw new Refusal(400, `the \`${error.issues[0]?.path.join()}\` in this address is not one that the page knows.`);
}

export function hrefOf(address: Address): string {
  const given = Object.entries(address).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `?${new URLSearchParams(given as [string, string][])}`;
}

export function wordsIn({ q = "" }: Address): string[] {
  return q
    .normalize()
    .split(/[\s"“”]+/)
    .filter(Boolean);
}
