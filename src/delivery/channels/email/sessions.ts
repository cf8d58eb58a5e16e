// Some servers allow only a few logins, so one is kept for the mails that wait, whichever destination they are for.

import { SECOND } from "../../../lib/clock.ts";
import type { World } from "../../../lib/http-client.ts";
import type { Mailer } from "../../../lib/mailer.ts";

/** Several turns of the server's pace. */
const KEEP_MS = 10 * SECOND;

export interface Session {
  mailer: Mailer;
  token: string | undefined;
}

const idle = new Set<{ world: World; key: string; session: Session; cancel(): void }>();

export function takeSession(world: World, key: string): Session | undefined {
  const kept = [...idle].findLast((each) => each.world === world && each.key === key);
  if (!kept) return undefined;
  idle.delete(kept);
  kept.cancel();
  return kept.session;
}

export function keepSession(world: World, key: string, session: Session): void {
  const cancel = world.clock.after(KEEP_MS, () => {
    idle.delete(kept);
    session.mailer.close?.();
  });
  const kept = { world, key, session, cancel };
  idle.add(kept);
}

export function endSessions(world: World, key: string): void {
  for (let session = takeSession(world, key); session; session = takeSession(world, key)) session.mailer.close?.();
}
