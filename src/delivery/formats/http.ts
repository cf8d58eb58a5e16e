import { Webhook } from "standardwebhooks";
import { SECOND } from "../../support/clock.ts";
import type { Format } from "./format.ts";

/** Standard Webhooks. */
export const http: Format = {
  isChat: false,
  gone: [410],
  bad: [],
  rates: () => [],
  post({ url, secret }, { webhookId, payload }, now) {
    const body = payload();
    const headers = {
      "webhook-id": webhookId,
      "webhook-timestamp": String(Math.floor(now / SECOND)),
      ...(secret && { "webhook-signature": new Webhook(secret).sign(webhookId, new Date(now), body) }),
    };
    return { url, headers, body };
  },
};
