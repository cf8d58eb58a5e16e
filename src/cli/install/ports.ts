import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { loadConfig } from "../../config.ts";

const FIRST_PORT = 8787;

async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
    server.close();
    return true;
  } catch {
    return false;
  }
}

/** An instance that is stopped still owns its ports. */
function portsClaimedIn(folder: string): number[] {
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith(".toml")) : [];
  return files.flatMap((file) => {
    const { receiver, admin } = loadConfig(join(folder, file), {});
    return [receiver.listen.port, admin.listen.port];
  });
}

/** The usual pair is kept for the instance with no name. */
export async function freePorts(
  settingsFolder: string,
  isNamed: boolean,
): Promise<{ receiver: number; admin: number }> {
  const claimed = portsClaimedIn(settingsFolder);
  for (let receiver = isNamed ? FIRST_PORT + 2 : FIRST_PORT; ; receiver += 2) {
    const admin = receiver + 1;
    if (claimed.includes(receiver) || claimed.includes(admin)) continue;
    if ((await isFree(receiver)) && (await isFree(admin))) return { receiver, admin };
  }
}
