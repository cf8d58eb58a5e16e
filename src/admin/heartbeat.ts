import { MINUTE, SECOND } from "../support/clock.ts";
import { NoAnswer } from "../support/no-answer.ts";
import { request, type World } from "../support/outbound.ts";
import type { Step } from "../support/worker.ts";
import type { Parts } from "./parts.ts";
import { statusOf } from "./status/status.ts";

/** Long enough for a refused key to show, so that a crash loop does not pass for health. */
const FIRST_BEAT_MS = 5 * SECOND;

/** Fetches the URL each minute while there is no problem. Whoever watches it raises the alarm when that stops. */
export function heartbeat(url: string, world: World, parts: Parts): Step {
  const firstAt = world.clock.monotonic() + FIRST_BEAT_MS;
  return async (signal) => {
    const untilFirstMs = firstAt - world.clock.monotonic();
    if (untilFirstMs > 0) return untilFirstMs;

    const startedAt = world.clock.monotonic();
    if ((await statusOf(parts)).ok) {
      const answer = await request(world, { url, timeoutMs: 10 * SECOND, signal }).catch((error: NoAnswer) => error);
      const reason = answer instanceof NoAnswer ? answer.message : !answer.ok && `HTTP ${answer.status}`;
      const accepted_at = reason ? (parts.heartbeat?.accepted_at ?? null) : parts.store.stamp();
      parts.heartbeat = { accepted_at, error: reason || null };
      if (reason && !signal.aborted) parts.log.warn({ reason }, "the heartbeat was not accepted at heartbeat.url");
    }
    return MINUTE - (world.clock.monotonic() - startedAt);
  };
}
