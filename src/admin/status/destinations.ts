import { waitingFor } from "../../delivery/registry.ts";
import type { DestinationRow } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { DAY, iso, seconds } from "../../support/clock.ts";
import type { DestinationStatus } from "./schema.ts";

function stateOf(row: DestinationRow, waiting: number): DestinationStatus["state"] {
  if (row.cursor === null) return "removed";
  if (row.disabled) return "disabled";
  if (waiting === 0 || row.failing_since_ms === null) return "ok";
  return row.failures > 0 ? "paused" : "failing";
}

export function destinationStatuses(store: Store): DestinationStatus[] {
  const now = store.now();
  const dead = "deliveries WHERE status = 'dead' AND destination = ?";
  const statuses = store.all<DestinationRow>("SELECT * FROM destinations ORDER BY name").map((row) => {
    const { name, delivered_at, last_error, failing_since_ms } = row;
    const size = waitingFor(store, name);
    const oldestSql = "SELECT min(queued_ms) FROM deliveries WHERE status = 'pending' AND destination = ?";
    const oldestMs = store.value<number>(oldestSql, name);
    const state = stateOf(row, size);
    return {
      name,
      state,
      waiting: { size, oldest_seconds: oldestMs === null ? null : seconds(now - oldestMs) },
      dead: store.count(dead, name),
      died_last_day: store.count(`${dead} AND finished_at > ?`, name, iso(store.clock.now() - DAY)),
      failing_seconds: state === "ok" || failing_since_ms === null ? null : seconds(now - failing_since_ms),
      delivered_at,
      last_error,
    };
  });
  return statuses.filter(({ state, waiting, dead }) => state !== "removed" || waiting.size + dead > 0);
}
