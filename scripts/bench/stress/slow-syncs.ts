import { Server, Site, until } from "../rig.ts";
import { record, timeWebhook } from "./measure.ts";

const CASES = [
  { syncMs: 500, webhooks: 25 },
  { syncMs: 200, webhooks: 100 },
  { syncMs: 100, webhooks: 250 },
];

/** With -D the service stays our own child, and with the filter no other system call is slowed. */
function withSlowSyncs(syncMs: number): string[] {
  const delayed = ["-e", "trace=fsync,fdatasync", "-e", `inject=fsync,fdatasync:delay_enter=${syncMs}ms`];
  return ["strace", "-D", "-f", "--seccomp-bpf", "-o", "/dev/null", ...delayed];
}

/** A burst arrives on a slow disk, just as the workers are catching up after a restart. */
export async function slowSyncs(): Promise<void> {
  for (const { syncMs, webhooks } of CASES) {
    // A site of its own, because only the first few restarts in an hour catch up at once.
    const site = await new Site().configure();
    await (await site.start()).stop();
    const requestsBefore = site.providerRequests;
    const server = new Server([...withSlowSyncs(syncMs), ...site.command], site.port, site.folder);
    await until(() => site.providerRequests > requestsBefore, "the catch-up");
    const times = await Promise.all(Array.from({ length: webhooks }, () => timeWebhook(site)));
    record(`${webhooks} webhooks at once, with syncs of ${syncMs} ms`, Math.max(...times), 5000);
    await site.settled("spill");
    const stored = site.value("SELECT count(*) FROM events");
    if (stored !== webhooks) throw new Error(`${stored} of ${webhooks} webhooks were stored`);
    await server.stop();
  }
}
