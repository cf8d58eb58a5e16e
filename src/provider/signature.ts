import { createHmac, timingSafeEqual } from "node:crypto";

export const SIGNATURE_HEADER = "x-listingsapi-signature";

type SignatureFault = "no_header" | "looks_like_hex" | "mismatch";

export function sign(secret: string, body: Uint8Array | string): string {
  return `sha256=${createHmac("sha256", secret).update(body).digest("base64")}`;
}

/** What is wrong with the signature, or null if it is right. */
export function signatureFault(secret: string, body: Uint8Array, header: string | undefined): SignatureFault | null {
  if (!header) return "no_header";
  const given = Buffer.from(header);
  const expected = Buffer.from(sign(secret, body));
  if (given.length === expected.length && timingSafeEqual(given, expected)) return null;
  return /^(sha256=)?[0-9a-f]{64}$/i.test(header) ? "looks_like_hex" : "mismatch";
}

/** This is a valid signature for any text passed as the nonce, so only a signed handshake may be answered. */
export function handshakeAnswer(secret: string, nonce: string): string {
  return createHmac("sha256", secret).update(nonce).digest("hex");
}
