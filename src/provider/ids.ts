// The provider writes one id in several forms. These functions reduce each to the form that is stored.

/** The number in an id that comes as an integer, as digits, or as base64 of `<type>:<number>`. */
function numberIn(type: string, value: unknown): string | null {
  if (typeof value === "number") return Number.isSafeInteger(value) && value >= 0 ? String(value) : null;
  if (typeof value !== "string" || value.length > 64) return null;
  if (/^\d+$/.test(value)) return value;
  const [, decodedType, number] = /^(\w+):(\d+)$/.exec(Buffer.from(value, "base64").toString()) ?? [];
  return decodedType === type && number ? number : null;
}

export function locationIdOf(value: unknown): string | null {
  return numberIn("Location", value);
}

export function siteIdOf(value: unknown): string | null {
  return numberIn("Site", value);
}

/** The id of a review, reply, post or connected account: a UUID or base64 today, but only ever compared. */
export function opaqueIdOf(value: unknown): string | null {
  if (Number.isSafeInteger(value)) return String(value);
  return typeof value === "string" && /^[\w+/=:.-]{1,128}$/.test(value) ? value : null;
}

export function encodeId(type: string, number: string | number): string {
  return Buffer.from(`${type}:${number}`).toString("base64");
}

export function listingId(locationId: string, siteId: string): string {
  return `${locationId}:${siteId}`;
}

/** Where listings and connections are mended. The provider documents no address for a single one. */
export const DASHBOARD = "https://listingsapi.com/dashboard";
