import { serve } from "./harness.ts";

export const SIGNING_SECRET = `whsec_${Buffer.from("0123456789abcdef0123456789abcdef").toString("base64")}`;

/** A destination that records what it is sent. Set `respond` to answer with something other than 200. */
export async function recorder(clock = { monotonic: Date.now }) {
  const destination = { attempts: [], accepted: [], respond: null };
  const { url } = await serve(async (request) => {
    const text = await request.text();
    const headers = Object.fromEntries(request.headers);
    const attempt = { at: clock.monotonic(), url: new URL(request.url), headers, text, body: JSON.parse(text || "{}") };
    destination.attempts.push(attempt);
    const answer = (await destination.respond?.(attempt, request)) ?? 200;
    const response = typeof answer === "number" ? new Response(null, { status: answer }) : answer;
    if (response.ok) destination.accepted.push(attempt);
    return response;
  });
  return Object.assign(destination, { url: `${url}/private-path` });
}
