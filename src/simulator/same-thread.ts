import { runInline } from "../errands.ts";
import type { Launch } from "../receiver/protocol.ts";
import { Service, type ServiceOptions } from "../service.ts";
import type { Remote } from "../support/calls.ts";
import { Pulse } from "../support/pulse.ts";

function asIfRemote<Api extends object>(local: Api): Remote<Api> {
  return new Proxy({} as Remote<Api>, {
    get:
      (_, method) =>
      async (...args: unknown[]) =>
        Reflect.apply(Reflect.get(local, method) as () => unknown, local, structuredClone(args)),
  });
}

/** Runs the workers on the receiver's own thread, which is the only way for both to share a fake clock. */
export function sameThread(options: Omit<ServiceOptions, "pulse" | "runErrand">): Launch {
  return (host) => {
    const pulse = new Pulse();
    const service = new Service({ ...options, pulse, runErrand: runInline });
    service.host = asIfRemote(host);
    return { workers: asIfRemote(service), pulse, end: () => service.stop() };
  };
}
