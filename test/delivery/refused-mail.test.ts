import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { expect, it, onTestFinished } from "vitest";
import { Random } from "../../src/sandbox/provider/random.ts";
import { HOUR, inboxOnly, MINUTE, SECOND } from "../support/harness.ts";

const STEPS = ["greeting", "EHLO", "AUTH", "MAIL", "RCPT", "DATA", "end", "RSET"];
const CODES = [421, 450, 451, 452, 454, 500, 503, 530, 535, 550, 551, 552, 553, 554, 571];
const WORDS = [
  "5.1.1 User unknown",
  "5.4.5 Quota",
  "5.7.1 Spam",
  "Sender refused",
  "Boîte pleine \x1b[2J",
  "hunter2",
  "",
];
const TO = [["ann@example.com"], ["bob@example.com", "cy@example.com"]];

/** Speaks just enough SMTP to give any answer at any step. `answer` gives null to go on, and "" to hang up. */
async function scriptedServer(answer, extensions) {
  const arrived = [];
  const server = createServer({ noDelay: true }, (socket) => {
    let [recipients, id, isInMail] = [[], "", false];
    const say = (step, usual, line = "") => {
      const refusal = answer(step, line);
      if (refusal === "") socket.destroy();
      else socket.write(`${refusal ?? usual}\r\n`);
      return refusal === null;
    };
    say("greeting", "220 ready");
    const lines = createInterface({ input: socket, crlfDelay: Infinity }).on("error", () => {});
    socket.on("error", () => {});
    lines.on("line", (line) => {
      const verb = line.slice(0, 4);
      if (socket.destroyed) return;
      if (isInMail) {
        id = /^Message-ID: <(.*)@/i.exec(line)?.[1] ?? id;
        isInMail = line !== ".";
        if (!isInMail && say("end", "250 taken")) arrived.push(...recipients.map((to) => `${to} ${id}`));
      } else if (verb === "EHLO") say(verb, `250-hello\r\n${extensions}250 AUTH PLAIN`);
      else if (verb === "AUTH") say(verb, "235 welcome");
      else if (verb === "MAIL") recipients = say(verb, "250 ok") ? [] : null;
      else if (verb === "RCPT" && recipients) say(verb, "250 ok", line) && recipients.push(/<(.*)>/.exec(line)[1]);
      else if (verb === "DATA" && recipients?.length) isInMail = say(verb, "354 go on");
      else say(verb, ["RCPT", "DATA"].includes(verb) ? "503 out of order" : "250 ok");
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { arrived, url: `smtp://me:hunter2@127.0.0.1:${server.address().port}` };
}

it.each(Array.from({ length: 16 }, (_, seed) => seed))(
  "whatever a server answers, a mail arrives once or status says why not, and none dies (seed %i)",
  async (seed) => {
    const random = new Random(seed);
    let faults = [STEPS[seed % STEPS.length], random.pick(STEPS)].map((step) => ({
      step,
      share: random.pick([1, 1, 0.5]),
      address: step === "RCPT" ? random.pick(["", ...TO.flat()]) : "",
      reply: random.pick([
        ...CODES.map((code) => `${code} ${random.pick(WORDS)}`),
        "550-one\r\n550 two",
        "nonsense",
        "",
      ]),
    }));
    const answer = (at, line) =>
      faults.find(({ step, share, address }) => step === at && line.includes(address) && random.chance(share))?.reply ??
      null;
    const { arrived, url } = await scriptedServer(answer, random.pick(["", "250-PIPELINING\r\n"]));
    const destination = TO.map((to, index) => ({ name: `shop${index}`, type: "email", to, stream: "events" }));
    const h = await inboxOnly({ mail: { url, from: "alerts@example.com" }, destination });
    await h.run(SECOND);
    for (const count of [1, 2]) await h.send({ event: "campaign.sent", count });
    await h.run(SECOND);
    const owed = h
      .all("SELECT destination, webhook_id FROM deliveries WHERE address IS NULL")
      .flatMap(({ destination, webhook_id }) => TO[destination.at(-1)].map((to) => `${to} ${webhook_id}`));
    expect(owed).toHaveLength(6);

    await h.run(8 * MINUTE);
    const status = await h.status();
    const said = [...status.problems, ...status.warnings].map(({ problem }) => problem).join("\n");
    for (const [index, to] of TO.entries())
      if (owed.some((mail) => to.includes(mail.split(" ")[0]) && !arrived.includes(mail)))
        expect(said).toMatch(new RegExp(`"shop${index}"|mail server`));
    if (arrived.length === 0) expect(status.problems).not.toEqual([]);
    expect(JSON.stringify([status, h.logs])).not.toMatch(/hunter2|\\u001b/);

    faults = [];
    await h.reload();
    for (const { name, state } of status.destinations)
      if (state === "disabled") await h.admin(`/v1/destinations/${name}/enable`, {});
    await h.run(MINUTE);
    expect(arrived.toSorted()).toEqual(owed.toSorted());
    expect(h.count("deliveries WHERE status <> 'delivered'")).toBe(0);
  },
);

it("keeps a mail that has been refused more often than the schedule of retries is long", async () => {
  let reply = "554 5.7.1 Spam";
  const { arrived, url } = await scriptedServer((step) => (step === "end" ? reply : null), "");
  const destination = [{ name: "shop", type: "email", to: TO[0], stream: "events" }];
  const h = await inboxOnly({ mail: { url, from: "alerts@example.com" }, destination });
  await h.run(SECOND);
  await h.send({ event: "campaign.sent" });
  await h.run(90 * HOUR);
  expect(h.all("SELECT status, attempts FROM deliveries")).toEqual([{ status: "pending", attempts: 10 }]);
  reply = null;
  await h.reload();
  await h.run(MINUTE);
  expect(arrived).toHaveLength(1);
});
