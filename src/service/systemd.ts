// What systemd tells the service, and what the service tells systemd. Elsewhere, none of it does anything.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { type Clock, SECOND, sleep } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { printable, shorten } from "../lib/text.ts";
import { inWords, type Verdict } from "../problems/problems.ts";
import type { Receiver } from "./receiver.ts";

/** The watchdog is pinged three times in each of its periods, so that one late or lost ping does no harm. */
const PINGS_A_PERIOD = 3;
const HEADLINE_EVERY_MS = 5 * SECOND;
const HEADLINE_LENGTH = 500;

/** systemd passes its sockets from descriptor 3 up, and says so in the environment. */
export function inheritedSocket(): { fd: number } | undefined {
  const { LISTEN_PID, LISTEN_FDS } = process.env;
  return Number(LISTEN_PID) === process.pid && Number(LISTEN_FDS) > 0 ? { fd: 3 } : undefined;
}

/** Through a child process, because Node has no Unix datagram sockets. */
async function notify(...assignments: string[]): Promise<void> {
  if (process.env.NOTIFY_SOCKET) await promisify(execFile)("systemd-notify", assignments);
}

/** The one line that `systemctl status` shows. */
function headline(text: string): string {
  return `STATUS=${shorten(printable(text), HEADLINE_LENGTH)}`;
}

function firstProblem({ problems: [first] }: Verdict): string {
  return first ? inWords(first) : "No problems.";
}

/** Leaves the reason in `systemctl status`. The caller reports it too, so a failure here is passed over. */
export async function tellSystemdOfFailure(error: unknown): Promise<void> {
  await notify(headline(`Cannot start: ${messageOf(error)}`)).catch(() => {});
}

/** For a receiver that has started. Says that it is ready, then feeds the watchdog and shows the first problem. */
export async function keepSystemdInformed(receiver: Receiver, clock: Clock): Promise<void> {
  const { NOTIFY_SOCKET, WATCHDOG_USEC } = process.env;
  if (!NOTIFY_SOCKET) return;
  const tell = (...assignments: string[]): Promise<void> =>
    notify(...assignments).catch((error) =>
      receiver.log.warn({ reason: messageOf(error) }, "could not notify systemd"),
    );

  async function every(periodMs: number, work: () => Promise<void>): Promise<never> {
    for (;;) await Promise.all([sleep(clock, periodMs), work()]);
  }

  await tell("READY=1");
  // The ping asks the workers nothing: restarting the process for their sake would interrupt receiving.
  if (WATCHDOG_USEC) void every(Number(WATCHDOG_USEC) / 1000 / PINGS_A_PERIOD, () => tell("WATCHDOG=1"));
  let shown = "";
  void every(HEADLINE_EVERY_MS, async () => {
    const current = headline(await receiver.recentStatus().then(firstProblem, messageOf));
    if (current !== shown) await tell(current);
    shown = current;
  });
}
