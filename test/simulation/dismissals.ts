// Dismisses and reopens alerts through the admin API.

import { text } from "node:stream/consumers";
import { sendRequest } from "../../src/lib/network.ts";
import { subjectOfAlert } from "./business.ts";
import { REVIEW_KINDS } from "./reviews.ts";

export const ADMIN_TOKEN = "simulated-admin-token";

async function ask(run, method, path, statuses = [200]) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, connection: "close" };
  const { status, body } = await sendRequest(`${run.service.urls.admin}/v1/alerts${path}`, { method, headers });
  const answer = await text(body);
  if (!statuses.includes(status)) throw new Error(`${method} /v1/alerts${path} answers ${status}: ${answer}`);
  return status === 200 && JSON.parse(answer);
}

/** `which` is from 0 to 1. A review's bad and flagged alerts go together. */
export async function dismiss(run, { which }) {
  const { data } = await ask(run, "GET", "");
  const open = data.filter(({ location_id }) => location_id);
  const chosen = open[Math.floor(which * open.length)];
  if (!chosen) return;
  await ask(run, "POST", `/${chosen.id}/dismiss`);
  const isOfReview = ({ kind, resource_id }) => REVIEW_KINDS.includes(kind) && resource_id === chosen.resource_id;
  const subject = subjectOfAlert(chosen, run.business);
  for (const { kind, location_id: shop } of isOfReview(chosen) ? open.filter(isOfReview) : [chosen]) {
    run.seen.dismissals.push({ id: chosen.id, kind, subject, shop, at: run.now, reopenedAt: Infinity });
    run.note(`${subject}: its ${kind} alert at ${shop} is dismissed`);
  }
}

/** It may have opened or been mended meanwhile. After a restore or a salvage, its id may be another alert's. */
export async function reopen(run, { which }) {
  const { dismissals, recoveries } = run.seen;
  const standing = dismissals.filter(({ at, reopenedAt }) => reopenedAt > run.now && !(recoveries.at(-1)?.at >= at));
  const chosen = standing[Math.floor(which * standing.length)];
  if (!chosen || !(await ask(run, "POST", `/${chosen.id}/reopen`, [200, 409]))) return;
  for (const each of standing.filter(({ id }) => id === chosen.id)) each.reopenedAt = run.now;
  run.note(`${chosen.subject}: its ${chosen.kind} alert at ${chosen.shop} is reopened`);
}
