// listingsd on the guest, as its operator and the provider meet it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { stringify } from "smol-toml";
import { request } from "undici";
import { SECOND } from "../../src/lib/clock.ts";
import { WORLD } from "../../src/lib/http-client.ts";
import type { JsonObject } from "../../src/lib/json.ts";
import { PLANS } from "../../src/provider/client.ts";
import { SIGNATURE_HEADER, sign } from "../../src/provider/signature.ts";
import { Simulator } from "../../src/sandbox/provider/simulator.ts";
import { SECRET, standIn, until } from "../bench/rig.ts";
import { freePort } from "../free-port.ts";
import type { Disk } from "./disk.ts";
import { Machine } from "./machine.ts";

export const SETTINGS = "/etc/listingsd/listingsd.toml";
export const DATABASE = "/var/lib/listingsd/listingsd.db";
export const REVIEWS = 5;
const PROVIDER_PORT = 9000;
const SENDERS = 2;
const STREAM_PAUSE_MS = 500;

export class Site {
  private constructor(
    readonly machine: Machine,
    private readonly url: string,
    private readonly key: string,
  ) {}

  /** ssh stands in for the tunnel to the receiver, and carries the guest's requests to a simulated provider. */
  static async on(disk: Disk): Promise<Site> {
    const simulator = new Simulator(WORLD, { seed: 1, limits: PLANS.growth });
    simulator.account.populate({ locations: 1, reviews: REVIEWS });
    const provider = new URL(await standIn(simulator.rest.fetch)).host;
    const tunnel = `127.0.0.1:${await freePort()}`;
    const machine = new Machine(disk, [`-L${tunnel}:127.0.0.1:8787`, `-R${PROVIDER_PORT}:${provider}`]);
    return new Site(machine, `http://${tunnel}/webhooks`, simulator.key);
  }

  /** The usual settings, with the given sections in place of theirs. */
  settings(sections: JsonObject = {}): string {
    const provider = { url: `http://127.0.0.1:${PROVIDER_PORT}`, key: this.key, plan: "growth" };
    return stringify({ database: DATABASE, receiver: { secret: SECRET }, provider, ...sections });
  }

  configure(sections: JsonObject = {}): Promise<void> {
    return this.machine.write(SETTINGS, this.settings(sections));
  }

  /** Runs the first block of commands under a heading of the manual. A `sudoedit` there saves `edited`. */
  async follow(page: string, heading: string, edited = ""): Promise<string> {
    const section = readFileSync(`docs/${page}.md`, "utf8").split(`# ${heading}\n`)[1] ?? "";
    const commands = /```sh\n(.*?)```/s.exec(section)?.[1];
    assert(commands, `docs/${page}.md has no commands under "${heading}"`);
    await this.machine.write("edited", edited);
    return this.machine.run(`export SUDO_EDITOR="cp /root/edited"\n${commands.replaceAll("arm64", "x64")}`);
  }

  /** What systemd knows about the service. */
  property(name: string): Promise<string> {
    return this.machine.run(`systemctl show listingsd --value --property ${name}`);
  }

  untilHeadline(pattern: RegExp): Promise<void> {
    const isShown = async (): Promise<boolean> => pattern.test(await this.property("StatusText"));
    return until(isShown, `systemctl status to show ${pattern}`, 3 * SECOND);
  }

  /** `filter` is options of journalctl. */
  untilJournal(filter: string): Promise<void> {
    const isLogged = (): Promise<boolean> => this.machine.succeeds(`journalctl --boot --unit listingsd ${filter}`);
    return until(isLogged, `the journal to have ${filter}`, 3 * SECOND);
  }

  /** As the service's user, so that no file of root's is left beside the database. */
  query(sql: string, database = DATABASE): Promise<string> {
    return this.machine.run(`runuser -u listingsd -- sqlite3 -readonly -cmd ".timeout 30000" ${database}`, sql);
  }

  /** On a new connection, and with far more patience than the provider has, because the guest is emulated. */
  async post(payload: JsonObject, secret = SECRET): Promise<{ status: number; text: string }> {
    const body = JSON.stringify(payload);
    const headers = { [SIGNATURE_HEADER]: sign(secret, body) };
    const answer = await request(this.url, { method: "POST", headers, body, reset: true });
    return { status: answer.statusCode, text: await answer.body.text() };
  }

  /** Resolves to the event's id if it was acknowledged, and throws if not. */
  async send(secret = SECRET): Promise<string> {
    const id = randomUUID();
    assert.equal((await this.post({ event: "guest.check", id }, secret)).status, 200);
    return id;
  }

  /** Sends webhooks from before the action until after it. */
  async streamDuring(action: () => Promise<unknown>): Promise<{ acknowledged: string[]; failed: number }> {
    const acknowledged = [await this.send()];
    let failed = 0;
    let isOver = false;
    const sendInTurn = async (): Promise<void> => {
      for (; !isOver; await delay(STREAM_PAUSE_MS)) {
        const id = await this.send().catch(() => null);
        if (id) acknowledged.push(id);
        else failed++;
      }
    };
    await Promise.all([action().finally(() => (isOver = true)), ...Array.from({ length: SENDERS }, sendInTurn)]);
    return { acknowledged, failed };
  }

  /** Throws unless every webhook that is sent meanwhile gets 200 and is stored. Resolves to how many there were. */
  async losingNothing(action: () => Promise<unknown>, database = DATABASE): Promise<number> {
    const { acknowledged, failed } = await this.streamDuring(action);
    assert.equal(failed, 0, `${failed} webhooks were not acknowledged`);
    await this.untilStored(acknowledged, database);
    return acknowledged.length;
  }

  untilStored(ids: string[], database = DATABASE): Promise<void> {
    const areStored = async (): Promise<boolean> => {
      const stored = await this.query("SELECT body ->> 'id' FROM events", database);
      return ids.every((id) => stored.includes(id));
    };
    return until(areStored, `${ids.length} acknowledged events to be in the database`, 3 * SECOND);
  }
}

/** Resolves to what it saw, or throws. Each step starts and ends with the service running on the usual settings. */
export type Step = (site: Site, machine: Machine) => Promise<string>;
