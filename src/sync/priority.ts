/** Request by request, the lowest number goes first. */
export const PRIORITY = { webhook: 0, frequent: 1, routine: 2 } as const;
export const PRIORITIES = Object.values(PRIORITY);
export type Priority = (typeof PRIORITY)[keyof typeof PRIORITY];

/** Each lane can always get a quarter of the budget. */
export type Lane = "webhook" | "sweep";

export function laneOf(priority: number): Lane {
  return priority === PRIORITY.webhook ? "webhook" : "sweep";
}
