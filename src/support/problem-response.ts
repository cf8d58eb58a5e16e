import { STATUS_CODES } from "node:http";

export const PROBLEM_TYPE = "application/problem+json";

/** The one shape of every error in the admin API: RFC 9457. */
export function problemResponse(status: number, detail: string, headers: Record<string, string> = {}): Response {
  const body = { type: "about:blank", title: STATUS_CODES[status] ?? "", status, detail };
  return new Response(JSON.stringify(body), { status, headers: { ...headers, "content-type": PROBLEM_TYPE } });
}
