import { onTestFinished } from "vitest";
import { sign } from "../../src/provider/signature.ts";
import { eventually } from "./process.ts";

/** Sends events over kept-alive connections until told to stop, or to a bound. */
export function steadyLoad(s, nextEvent, connections) {
  const load = { acknowledged: [], failed: 0, isRunning: true };
  async function client() {
    for (let sent = 0; load.isRunning && sent < 20_000; sent++) {
      const event = nextEvent();
      const body = JSON.stringify(event);
      const init = { method: "POST", body, headers: { "x-listingsapi-signature": sign(s.simulator.secret, body) } };
      const isOk = await fetch(s.url, init).then(
        (answer) => answer.text().then(() => answer.ok),
        () => false,
      );
      if (isOk) load.acknowledged.push(event.data.interaction.id);
      else load.failed++;
      await new Promise((resolve) => setTimeout(resolve, isOk ? 2 : 100));
    }
  }
  const clients = Array.from({ length: connections }, client);
  load.stop = () => {
    load.isRunning = false;
    return Promise.all(clients);
  };
  load.more = (count) => eventually(() => load.acknowledged.length).toBeGreaterThan(load.acknowledged.length + count);
  onTestFinished(load.stop);
  return load;
}
