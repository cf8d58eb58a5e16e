import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import Ajv from "ajv/dist/2020.js";
import { Webhook } from "standardwebhooks";
import { expect, it, onTestFinished, vi } from "vitest";
import * as admin from "../../src/admin/app.ts";
import { sendTest } from "../../src/cli/check/destinations.ts";
import { parseConfig } from "../../src/config/config.ts";
import { EDITS, makeEdit } from "../support/activity.ts";
import { recorder, SIGNING_SECRET } from "../support/destination.ts";
import {
  backfilled,
  inboxOnly,
  MINUTE,
  NO_SWEEPS,
  SECOND,
  serve,
  temporaryFolder,
  whileTimePasses,
} from "../support/harness.ts";

/** `faults` says what is wrong with a value, by the schema at that place in the document. */
async function documentOf(h) {
  const document = await h.admin("/v1/openapi.json");
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(document, "api");
  function faults(value, ...place) {
    const validate = ajv.getSchema(
      `api#/${place.map((key) => encodeURIComponent(key.replaceAll("/", "~1"))).join("/")}`,
    );
    return validate(value) ? null : ajv.errorsText(validate.errors);
  }
  return { ...document, faults };
}

/** After every kind of thing that can happen to an account, with destinations that follow every stream. */
async function busyService() {
  const app = await recorder();
  const destination = ["changes", "events", "problems"].map((stream) => ({
    name: stream,
    stream,
    url: app.url,
    secret: SIGNING_SECRET,
  }));
  const report = [{ name: "weekly", schedule: "0 9 * * 1", query: "SELECT * FROM weekly_summary", to: ["changes"] }];
  const h = await backfilled({ settings: { sweeps: NO_SWEEPS, destination, report } });
  for (const edit of Object.keys(EDITS)) {
    makeEdit(h.account, edit);
    await h.run(5 * SECOND);
  }
  await h.reconcile({}, 3 * MINUTE);
  return { h, app };
}

it("serves the document that is in docs/openapi.json", async () => {
  const served = await (await inboxOnly()).admin("/v1/openapi.json");
  await expect(
    `${JSON.stringify(served, null, 2)}\n`,
    "docs/openapi.json is stale: run `npm run openapi`",
  ).toMatchFileSnapshot("../../docs/openapi.json");
});

it("describes every route that the workers answer", async () => {
  // The workers add their routes to this app as they start.
  const createAdmin = vi.spyOn(admin, "createAdmin");
  const { paths } = await (await inboxOnly()).admin("/v1/openapi.json");
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method} ${path}`),
  );
  const served = createAdmin.mock.results[0].value.routes.map(
    ({ method, path }) => `${method.toLowerCase()} ${path.replace(/:(\w+)/g, "{$1}")}`,
  );
  expect(served).toContain("get /metrics");
  expect(served.filter((route) => !described.includes(route))).toEqual([]);
});

it("has exactly one webhook for each payload that is really sent", async () => {
  const { h, app } = await busyService();
  for (const body of ["not JSON", [1], { event: "campaign.sent", data: 7 }, { event: "analytics.daily_snapshot" }])
    await h.send(body);
  await h.admin("/v1/reports/weekly/send", {});
  await h.admin("/v1/forget", { review: h.value("SELECT review_id FROM review_responses"), erase: true });
  for (const events of ["6m", "90d"]) {
    await h.reload({ retention: { events } });
    await h.run(2 * MINUTE);
  }
  await whileTimePasses(h, h.admin("/v1/destinations/changes/resend", { state: true }));
  await sendTest(parseConfig(h.written()).destination[0], "listingsd");

  const { webhooks, components, faults } = await documentOf(h);
  const fits = (body, name) =>
    !faults(body, "webhooks", name, "post", "requestBody", "content", "application/json", "schema");
  const seen = new Map();
  for (const { body, headers } of app.accepted) {
    const fitting = Object.keys(webhooks).filter((name) => fits(body, name));
    expect(fitting, JSON.stringify(body)).toHaveLength(1);
    seen.set(body.type, fitting[0]);
    const isOpenEnded = ["report", "unknown_event"].includes(fitting[0]);
    expect(faults(body, "components", "schemas", "Payload") !== null).toBe(isOpenEnded);
    expect(Object.keys(headers)).toEqual(expect.arrayContaining(Object.keys(components.parameters)));
  }
  const named =
    "review.updated review.deleted review_response.created location.updated listing.updated post.created connected_account.updated review_stats.updated malformed problem.raised problem.cleared test";
  expect(Object.fromEntries(seen)).toMatchObject({
    ...Object.fromEntries(named.split(" ").map((type) => [type, type])),
    "interaction.review": "event",
    "analytics.daily_snapshot": "event",
    "campaign.sent": "unknown_event",
    "report.weekly": "report",
  });
  const { body } = app.accepted.find(({ body }) => body.type === "review.created");
  expect(fits({ ...body, data: { ...body.data, record: { rating: "five" } } }, body.type)).toBe(false);
  expect(fits({ ...body, data: { ...body.data, record: { novelty: 1 } } }, body.type)).toBe(true);
});

it("describes what the routes really answer", async () => {
  const { h } = await busyService();
  const { paths, faults } = await documentOf(h);
  async function expectDescribed(template, status, path = template, body = undefined, headers = undefined) {
    const answer = await whileTimePasses(h, h.fetchAdmin(path, body, headers));
    const [type] = answer.headers.get("content-type").split(";");
    const value = type.endsWith("json") ? await answer.json() : await answer.text();
    const place = [
      "paths",
      template,
      body ? "post" : "get",
      "responses",
      answer.ok ? "200" : "default",
      "content",
      type,
    ];
    expect([path, answer.status, faults(value, ...place, "schema")]).toEqual([path, status, null]);
    return value;
  }

  const needsNothing = ({ get }) => get && !get.parameters?.some(({ required }) => required);
  for (const path of Object.keys(paths).filter((path) => needsNothing(paths[path]) && path !== "/v1/explain")) {
    const { data } = await expectDescribed(path, 200);
    if (!paths[`${path}/{id}`]?.get) continue;
    await expectDescribed(`${path}/{id}`, 200, `${path}/${encodeURIComponent(data[0].id ?? data[0].location_id)}`);
    await expectDescribed(`${path}/{id}`, 404, `${path}/0`);
  }
  await expectDescribed("/v1/changes", 200, "/v1/changes?limit=1000");
  await expectDescribed("/v1/explain", 200, "/v1/explain?event=1");
  await expectDescribed("/v1/changes", 410, "/v1/changes?after=999999");
  await expectDescribed("/v1/forget", 200, undefined, { review: h.value("SELECT id FROM reviews") });
  await expectDescribed("/v1/destinations/{name}/resend", 200, "/v1/destinations/changes/resend", { state: true });
  await expectDescribed("/v1/reports/{name}/send", 200, "/v1/reports/weekly/send", {});
  for (const path of ["/v1/reconcile", "/v1/reads/retry", "/v1/reload"]) await expectDescribed(path, 200, path, {});
  await expectDescribed("/", 401, "/", undefined, {});
  await expectDescribed("/", 400, "/?event=x");
  await expectDescribed("/", 404, "/?event=999999");
  h.db.exec("DROP TABLE post_locations");
  await expectDescribed("/", 500, `/?id=${encodeURIComponent(h.value("SELECT id FROM posts"))}`);
});

it("gives types under which the examples in docs/apps.md compile, and its consumer works", async () => {
  const cwd = temporaryFolder();
  const examples = [...readFileSync("docs/apps.md", "utf8").matchAll(/```ts\n\/\/ (\S+)\n(.*?)```/gs)];
  for (const [, name, code] of examples) {
    expect(code.replace(/\/\/ .*/g, "")).not.toMatch(/\bas\b|\bany\b|@ts-|\w!/);
    writeFileSync(join(cwd, name), code);
  }
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  symlinkSync(resolve("node_modules"), join(cwd, "node_modules"));
  function run(program, ...args) {
    const { status, stdout, stderr, error } = spawnSync(resolve(program), args, { cwd, encoding: "utf8" });
    expect(status, error ? `${error.message}: run \`npm ci\`` : stdout + stderr).toBe(0);
  }
  run("test/codegen/node_modules/.bin/openapi-typescript", resolve("docs/openapi.json"), "--output", "listingsd.d.ts");
  run(
    "node_modules/.bin/tsc",
    ..."--strict --module nodenext --lib es2023 --types node consumer.ts copy.ts".split(" "),
  );

  const spare = await serve(() => new Response());
  await spare.close();
  const env = { PORT: new URL(spare.url).port, WEBHOOK_SECRET: SIGNING_SECRET };
  const consumer = spawn(process.execPath, ["consumer.js"], { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => consumer.kill());
  await once(consumer.stdout, "data");
  const printed = once(consumer.stdout, "data");
  const data = { location: { name: "Mill Pond" }, row: { author_name: "Early Riser", rating: 2 } };
  const body = JSON.stringify({ type: "review.created", data });
  const now = new Date();
  const headers = {
    "webhook-id": "msg_1",
    "webhook-timestamp": String(Math.floor(now / SECOND)),
    "webhook-signature": new Webhook(SIGNING_SECRET).sign("msg_1", now, body),
  };
  expect((await fetch(spare.url, { method: "POST", headers, body: `${body} ` })).status).toBe(401);
  expect((await fetch(spare.url, { method: "POST", headers, body })).status).toBe(204);
  expect(String(await printed)).toBe("Early Riser gave 2 stars to Mill Pond\n");
});
