import fc from "fast-check";
import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { DAY, prepared, SECOND } from "../support/harness.ts";

const step = fc.oneof(
  { weight: 5, arbitrary: fc.record({ record: fc.constantFrom("a", "b", "c") }) },
  { weight: 3, arbitrary: fc.record({ wait: fc.constantFrom(10, 60, 6 * SECOND) }) },
  { weight: 2, arbitrary: fc.record({ answer: fc.constantFrom(500, 503, "kill", "kill") }) },
  { weight: 1, arbitrary: fc.constant({ kill: true }) },
);

it("skips nothing, keeps each record's order and repeats under the same id, wherever it is killed", async () => {
  let repeats = 0;
  const property = fc.asyncProperty(fc.array(step, { minLength: 25, maxLength: 35 }), async (steps) => {
    const h = await prepared({ settings: { provider: { key: "" } } });
    const app = await recorder();
    await h.start({ destination: [{ name: "app", url: app.url, stream: "events" }] });
    await h.run(SECOND);

    const answers = [];
    let killedAt = null;
    app.respond = () => {
      // What a dead process would never have sent does not count.
      if (killedAt) return 503;
      const answer = answers.shift() ?? 200;
      // The destination has taken it, and the service dies before it can note that.
      if (answer === "kill") killedAt = h.snapshot();
      return answer === "kill" ? 200 : answer;
    };
    async function run(durationMs) {
      await h.run(durationMs, () => killedAt !== null);
      if (!killedAt) return;
      await h.crash(killedAt);
      killedAt = null;
      await run(durationMs);
    }

    const sent = { a: [], b: [], c: [] };
    for (const [index, { record, wait, answer, kill }] of steps.entries()) {
      if (record) sent[record].push(index);
      if (record) await h.send(reviewEvent({ id: record, content: index }));
      if (answer) answers.push(answer);
      if (wait) await run(wait);
      if (kill) await h.crash();
    }
    await run(DAY);

    const taken = app.accepted.map(({ body, headers }) => ({
      ...body.data.body.data.interaction,
      webhookId: headers["webhook-id"],
    }));
    for (const [record, expected] of Object.entries(sent)) {
      const contents = taken.filter(({ id }) => id === record).map(({ content }) => content);
      expect(contents.filter((content, index) => content !== contents[index - 1])).toEqual(expected);
    }
    const distinct = (key) => new Set(taken.map(key)).size;
    expect(distinct(({ webhookId }) => webhookId)).toBe(distinct(({ content }) => content));
    expect(distinct(({ webhookId, content }) => webhookId + content)).toBe(distinct(({ content }) => content));
    repeats += taken.length - distinct(({ content }) => content);
    await h.stop();
  });
  await fc.assert(property, { seed: 20260302, numRuns: 20, endOnFailure: true });
  expect(repeats).toBeGreaterThan(10);
});
