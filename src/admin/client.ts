import { type AdminConfig, readToken, tokenPath } from "../config/main-thread.ts";
import { HOUR, MINUTE, SECOND } from "../lib/clock.ts";
import { OperatorError } from "../lib/errors.ts";
import { NEARBY, request } from "../lib/http-client.ts";
import { localUrl } from "../lib/http-server.ts";
import { objectOf, parseJson } from "../lib/json.ts";
import type { NoAnswer } from "../lib/no-answer.ts";
import type { Status } from "./status/schema.ts";

/** `forget` rewrites the database, which takes minutes on an SD card. */
const PATIENCE_MS: Record<string, number> = { "/v1/status": 10 * SECOND, "/v1/forget": HOUR };

export class ServiceDown extends OperatorError {}
export class TokenRefused extends OperatorError {}

/** What stands for the status of a service that does not answer. */
export function downStatus(remedy: string): Pick<Status, "ok" | "problems" | "warnings"> {
  return { ok: false, problems: [{ code: "down", problem: "The service is down.", remedy }], warnings: [] };
}

/** Calls the running service. A body makes it a POST. */
export async function callAdmin<T>(config: AdminConfig, path: string, body?: object): Promise<T> {
  const base = localUrl(config.admin.listen);
  const token = readToken(config);
  const answer = await request(NEARBY, {
    url: base + path,
    headers: { authorization: `Bearer ${token ?? ""}`, "content-type": "application/json" },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
    timeoutMs: PATIENCE_MS[path] ?? 2 * MINUTE,
    maxBytes: Number.POSITIVE_INFINITY,
  }).catch(({ code, reason }: NoAnswer) => {
    const [state, remedy] =
      code === "TIMEOUT"
        ? [
            "is not answering",
            "If that lasts, run `systemctl restart listingsd`, or kill `listingsd serve` and run it again",
          ]
        : ["is not running", "Start it with `systemctl start listingsd` or `listingsd serve`"];
    throw new ServiceDown(`the service ${state}: ${reason} at ${base}. ${remedy}`);
  });

  const json = parseJson(answer.text);
  if (answer.ok && json !== undefined) return json as T;
  if (answer.status === 401) {
    const source = config.admin.token ? "admin.token" : tokenPath(config);
    throw new TokenRefused(
      `the service at ${base} did not accept the token in ${source}: use the same settings as it does`,
    );
  }
  const { detail } = objectOf(json);
  if (answer.status === 503 && typeof detail === "string") throw new ServiceDown(detail);
  throw new OperatorError(
    typeof detail === "string" ? detail : `${base} is not listingsd's admin API: check admin.listen`,
  );
}
