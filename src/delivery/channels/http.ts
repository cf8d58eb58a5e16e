import { Webhook } from "standardwebhooks";
import * as z from "zod";
import { SECOND } from "../../lib/clock.ts";
import * as value from "../../lib/setting-values.ts";
import { channelType } from "./channel.ts";
import { posting, WEB_KEYS } from "./post.ts";

const SECRET = 'must be whsec_ and the base64 of 24 to 64 bytes: make one with echo "whsec_$(openssl rand -base64 32)"';

function isSigningSecret(secret: string): boolean {
  const [, base64 = ""] = /^whsec_(.+)$/.exec(secret) ?? [];
  const bytes = Buffer.byteLength(base64, "base64");
  return z.base64().safeParse(base64).success && bytes >= 24 && bytes <= 64;
}

/** Standard Webhooks. */
export const http = channelType({
  role: "app",
  takesWholeTables: true,
  keys: { ...WEB_KEYS, secret: value.text.refine(isSigningSecret, SECRET).optional() },
  open: ({ secret, ...settings }) => ({
    ...posting(settings, {
      rates: [],
      gone: [410],
      bad: [],
      reserved: ["webhook-id", "webhook-timestamp", ...(secret ? ["webhook-signature"] : [])],
      request({ webhookId, payload }, now) {
        const body = payload();
        const headers = {
          "webhook-id": webhookId,
          "webhook-timestamp": String(Math.floor(now / SECOND)),
          ...(secret && { "webhook-signature": new Webhook(secret).sign(webhookId, new Date(now), body) }),
        };
        return { headers, body };
      },
    }),
    notes: secret ? [] : ["has no secret, so its deliveries are not signed"],
  }),
});
