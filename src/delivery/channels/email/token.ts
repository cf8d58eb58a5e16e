// The token with which `mail.oauth` logs in, from the client-credentials grant.

import { MINUTE, SECOND } from "../../../lib/clock.ts";
import { type HttpAnswer, request, retryAfterMs, type World } from "../../../lib/http-client.ts";
import { objectOf, parseJson } from "../../../lib/json.ts";
import { NoAnswer, withRemedy } from "../../../lib/no-answer.ts";
import { ANSWER_TIMEOUT_MS } from "../channel.ts";
import { type Failure, REFUSAL_PAUSE_MS, serverPause } from "./refusals.ts";
import type { Oauth } from "./settings.ts";

const RENEW_EARLY_MS = 5 * MINUTE;
/** For an endpoint that does not say. A token that ends sooner is refused, and then replaced. */
const USUAL_LIFE_SECONDS = 3600;

/** The first row that matches the answer applies. The answer is never quoted, as it may echo the secret. */
const REFUSALS: [RegExp, string, string][] = [
  [/AADSTS7000222|secret.*expired/i, "the client secret has expired", "make a new one for mail.oauth.client_secret"],
  [
    /invalid_client|unauthorized_client/,
    "it does not know the client or its secret",
    "check mail.oauth.client_id, and that client_secret is the secret's value and not its id",
  ],
  [
    /scope/,
    "the scope is wrong or missing",
    "set mail.oauth.scope, which for Microsoft 365 is https://outlook.office365.com/.default",
  ],
];

/** All destinations that use `[mail]` hold the same settings object, and so share a token. */
const kept = new WeakMap<Oauth, { token: string; untilMs: number }>();

export function keptToken({ clock }: World, oauth: Oauth): string | undefined {
  const { token, untilMs = 0 } = kept.get(oauth) ?? {};
  return clock.now() < untilMs ? token : undefined;
}

export function dropToken(oauth: Oauth): void {
  kept.delete(oauth);
}

export async function newToken(world: World, oauth: Oauth, signal?: AbortSignal): Promise<string | Failure> {
  const { token_url, client_id, client_secret, scope } = oauth;
  const form = { grant_type: "client_credentials", client_id, client_secret, ...(scope && { scope }) };
  const answer = await request(world, {
    url: token_url,
    method: "POST",
    headers: { "content-type": "application/x-www-form-urlencoded", accept: "application/json" },
    body: new URLSearchParams(form).toString(),
    timeoutMs: ANSWER_TIMEOUT_MS,
    signal,
  }).catch((error: NoAnswer) => error);
  if (answer instanceof NoAnswer) return serverPause(`no token from mail.oauth.token_url: ${answer.message}`);

  const { access_token: token, expires_in } = objectOf(parseJson(answer.text));
  if (!answer.ok || typeof token !== "string" || !token) return refusalOf(world, answer);
  const lifeMs = (Number(expires_in) || USUAL_LIFE_SECONDS) * SECOND;
  kept.set(oauth, { token, untilMs: world.clock.now() + lifeMs - Math.min(RENEW_EARLY_MS, lifeMs / 2) });
  return token;
}

function refusalOf({ clock }: World, answer: HttpAnswer): Failure {
  const what = `no token from mail.oauth.token_url (HTTP ${answer.status})`;
  if (answer.status === 429 || answer.status >= 500) return serverPause(what, retryAfterMs(answer, clock));
  const [, cause, remedy = "check that URL, and the tenant in it"] =
    REFUSALS.find(([words]) => words.test(answer.text)) ?? [];
  return serverPause(withRemedy(cause ? `${what}: ${cause}` : what, remedy), REFUSAL_PAUSE_MS);
}
