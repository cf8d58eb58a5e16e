import { z } from "@hono/zod-openapi";

const rowId = z.coerce.number("must be a whole number").int().min(1).optional();

export const questionSchema = z
  .strictObject({
    id: z.string().max(200).optional().describe("A record's id, a location's store id, or a webhook-id"),
    event: rowId.describe("The id of an event to start from"),
    change: rowId.describe("The id of a change, for the story of its record"),
  })
  .refine((question) => Object.keys(question).length === 1, "give exactly one of id, event and change");

export const fateSchema = z.object({
  destination: z.string(),
  outcome: z.enum(["delivered", "waiting", "failed", "left_out", "not_configured", "unknown"]),
  filter: z.string().nullable().describe("With left_out, the part of the filter that did it"),
  delivery_id: z.int().nullable(),
  reminded_at: z.string().nullable().optional().describe("For an alert that it has been told of: when it was reminded"),
  text: z.string(),
});

const step = z.object({
  at: z.string(),
  kind: z.enum(["event", "read", "change", "alert", "resend"]),
  id: z.int().nullable().describe("Of the event, change or alert"),
  type: z
    .string()
    .describe(
      "Of the event or change. For a read: waiting, parked, done or none. For an alert: its kind, a dot, and opened or closed",
    ),
  text: z.string(),
  destinations: z.array(fateSchema),
});

const note = z.object({ code: z.enum(["retention", "restore", "shortened", "stream"]), text: z.string() });

export const storySchema = z
  .object({
    about: z.string(),
    steps: z.array(step).describe("Oldest first"),
    notes: z.array(note).describe("What the steps leave out, and why"),
  })
  .openapi("Story");

export type Question = z.infer<typeof questionSchema>;
export type Story = z.infer<typeof storySchema>;
export type StoryStep = z.infer<typeof step>;
export type Fate = z.infer<typeof fateSchema>;
export type Note = z.infer<typeof note>;

// The page and the terminal both print a story with these functions.

const MAX_NAMES = 5;

/** "a, b, c, d, e and 245 more". */
export function someNames(names: string[]): string {
  const more = names.length - MAX_NAMES;
  return names.slice(0, MAX_NAMES).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** "change 12, review.created". */
export function headingOf({ kind, id, type }: StoryStep): string {
  if (kind === "read") return kind;
  return `${id === null ? kind : `${kind} ${id}`}, ${type}`;
}

const ORDER: Fate["outcome"][] = ["delivered", "waiting", "failed", "unknown", "not_configured", "left_out"];

export function toldFirst(a: Fate, b: Fate): number {
  return ORDER.indexOf(a.outcome) - ORDER.indexOf(b.outcome);
}

/** With a destination for each shop most have the same fate, so those share a line. */
export function fateLines(fates: Fate[]): { outcome: Fate["outcome"]; line: string }[] {
  const byText = new Map<string, Fate[]>();
  for (const fate of fates.toSorted(toldFirst)) byText.set(fate.text, [...(byText.get(fate.text) ?? []), fate]);
  return [...byText].map(([text, same]) => {
    const outcome = same[0]?.outcome ?? "unknown";
    const names = same.map(({ destination }) => destination);
    return { outcome, line: `${outcome === "left_out" ? someNames(names) : names.join(", ")}: ${text}` };
  });
}
