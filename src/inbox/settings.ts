// The `[receiver]` settings, and the certificate that they name.

import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { DAY } from "../lib/clock.ts";
import { messageOf, OperatorError } from "../lib/errors.ts";
import * as value from "../lib/setting-values.ts";

export const receiverSettings = value
  .table({
    listen: value.address.prefault("127.0.0.1:8787"),
    path: value.text
      .regex(/^\/[\w.~/-]*$/, 'must be a plain path that starts with a slash, such as "/webhooks"')
      .transform((path) => path.replace(/(.)\/+$/, "$1"))
      .default("/webhooks"),
    secret: value.secret,
    duplicate_window: value.duration.prefault("5m"),
    tls_cert: value.text.optional(),
    tls_key: value.text.optional(),
  })
  .refine(({ tls_cert, tls_key }) => !tls_cert === !tls_key, "needs both tls_cert and tls_key, or neither")
  .prefault({});

export const CERTIFICATE_NOTICE_MS = 14 * DAY;

interface CertificateFiles {
  tls_cert?: string | undefined;
  tls_key?: string | undefined;
}

export interface Certificate {
  pem: { cert: Buffer; key: Buffer };
  expiresAt: number;
}

/** Reads the pair and proves that it can serve TLS. Null if none is set. */
export function loadCertificate({ tls_cert, tls_key }: CertificateFiles): Certificate | null {
  if (!tls_cert || !tls_key) return null;
  try {
    const pem = { cert: readFileSync(tls_cert), key: readFileSync(tls_key) };
    createSecureContext(pem);
    return { pem, expiresAt: Date.parse(new X509Certificate(pem.cert).validTo) };
  } catch (error) {
    throw new OperatorError(
      `cannot use the certificate (${messageOf(error)}): receiver.tls_cert must be a PEM chain and ` +
        "receiver.tls_key its unencrypted key, both readable by the service",
    );
  }
}
