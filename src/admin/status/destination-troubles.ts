import type { Held } from "../../config.ts";
import type { Destination } from "../../delivery/destination.ts";
import { alsoHearsEvents } from "../../delivery/filter.ts";
import { MINUTE, SECOND } from "../../support/clock.ts";
import { diagnosis } from "../../support/no-answer.ts";
import { capitalised, counted, duration, shellWord } from "../../support/text.ts";
import { problem, type Trouble, warning } from "../../support/trouble.ts";
import type { DestinationStatus } from "./schema.ts";

const FAILING_GRACE_MS = 5 * MINUTE;

export function* destinationTroubles(destinations: DestinationStatus[], held: Held[]): Generator<Trouble> {
  for (const { name, fault } of held) {
    yield problem(
      "destination_held",
      `A destination is held, and misses nothing meanwhile: ${fault}.`,
      "Mend that, and run `listingsd reload`.",
      name ?? undefined,
    );
  }
  for (const destination of destinations) yield* troublesOf(destination);
}

/** With the mirror off there are no changes. */
export function* starvedDestinations(configured: Destination[]): Generator<Trouble> {
  for (const destination of configured.filter(({ stream }) => stream === "changes")) {
    const gets = alsoHearsEvents(destination) ? "only broken connections" : "nothing";
    yield warning(
      "destination_needs_key",
      `Destination "${destination.name}" will get ${gets}: it follows changes, and there are none without an API key.`,
      'Set provider.key or LISTINGSAPI_KEY to a Read key, or give it stream = "events". Then run `listingsd reload`.',
    );
  }
}

function* troublesOf(destination: DestinationStatus): Generator<Trouble> {
  const { name, state, waiting, died_last_day, failing_seconds, last_error } = destination;
  const queued = `${counted(waiting.size, "delivery", "deliveries")} waiting`;
  const { reason, remedy } = diagnosis(last_error ?? "");
  const advice = remedy && `${capitalised(remedy)}. `;
  if (state === "removed" && waiting.size > 0) {
    yield problem(
      "destination_removed",
      `Destination "${name}" has left the settings with ${queued}.`,
      "Put a destination of that name back to have them sent. Otherwise they are marked dead after four days.",
      name,
    );
  } else if (state === "disabled") {
    yield problem(
      "destination_disabled",
      `Destination "${name}" answered that it is gone (${last_error}) and is disabled, with ${queued}.`,
      `Give it a new URL or address and reload, or run \`listingsd retry destination ${shellWord(name)} --enable\`.`,
      name,
    );
  } else if (state !== "removed" && (failing_seconds ?? 0) * SECOND >= FAILING_GRACE_MS) {
    yield problem(
      "destination_failing",
      `Destination "${name}" has been failing for ${duration((failing_seconds ?? 0) * SECOND)} (${reason}), with ${queued}.`,
      `${advice}Repair it and they go out by themselves, or at once with \`listingsd retry destination ${shellWord(name)}\`.`,
      name,
    );
  } else if (state === "failing" || state === "paused") {
    yield warning(
      "destination_failing",
      `Destination "${name}" is failing (${reason}), with ${queued} for up to ${duration((waiting.oldest_seconds ?? 0) * SECOND)}.`,
      `${advice}They go out by themselves once it answers. If it fails for 5 minutes, this becomes a problem.`,
    );
  }
  if (died_last_day > 0 && state !== "removed") {
    yield problem(
      "deliveries_dead",
      `${counted(died_last_day, "delivery", "deliveries")} to "${name}" died in the last day.`,
      "See why with `listingsd deliveries --status dead`, then run `listingsd retry dead --since 1d`.",
      name,
    );
  }
}
