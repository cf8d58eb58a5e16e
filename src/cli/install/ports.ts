import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { codeOf } from "../../lib/errors.ts";
import { settingsFilesIn } from "./instances.ts";

const FIRST_PORT = 8787;

export async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
    server.close();
    return true;
  } catch (error) {
    if (codeOf(error) === "EADDRINUSE") return false;
    throw error;
  }
}

/** Searched for in the text, because an instance that is stopped, or whose settings do not parse, still owns its ports. */
function portsClaimedBy(settingsFile: string): number[] {
  const listens = readFileSync(settingsFile, "utf8").matchAll(/^[^#\n]*?\blisten\W*=.*?:(\d+)\s*["'”’]/gm);
  const ports = [...listens].map(([, port]) => Number(port));
  // A port that is not set is the default one.
  return ports.length < 2 ? [...ports, FIRST_PORT, FIRST_PORT + 1] : ports;
}

/** The usual pair is kept for the instance with no name. */
export async function freePorts(
  settingsFolder: string,
  isNamed: boolean,
): Promise<{ receiver: number; admin: number }> {
  const claimed = settingsFilesIn(settingsFolder).flatMap(portsClaimedBy);
  for (let receiver = isNamed ? FIRST_PORT + 2 : FIRST_PORT; ; receiver += 2) {
    const admin = receiver + 1;
    if (claimed.includes(receiver) || claimed.includes(admin)) continue;
    if ((await isFree(receiver)) && (await isFree(admin))) return { receiver, admin };
  }
}
