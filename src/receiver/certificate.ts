import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { DAY } from "../support/clock.ts";
import { messageOf, OperatorError } from "../support/errors.ts";

export const CERTIFICATE_NOTICE_MS = 14 * DAY;

export interface CertificateFiles {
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
