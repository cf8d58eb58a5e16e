import { type Command, Option } from "commander";
import { callAdmin, downStatus, ServiceDown } from "../admin/client.ts";
import { destinationTable, overview, reportTable, sweepTable, verdictInWords } from "../admin/status/in-words.ts";
import type { Status } from "../admin/status/schema.ts";
import { hasWorkersFigures } from "../admin/status/stand-in.ts";
import { type AdminConfig, adminConfig } from "../config/main-thread.ts";
import { readSettings } from "../config/settings-file.ts";
import { receiverSettings } from "../inbox/settings.ts";
import { SECOND } from "../lib/clock.ts";
import { messageOf, OperatorError } from "../lib/errors.ts";
import { hostAndPort } from "../lib/http-server.ts";
import { objectOf } from "../lib/json.ts";
import { counted, duration, forInstance, numeral } from "../lib/text.ts";
import { adminOf, define, onRun, print, type Shared, sayJson } from "./command.ts";
import { allInstances, type Instance, layoutOf } from "./install/layout.ts";
import { tableLines } from "./table.ts";

/** `--all` ignores these variables: each describes one instance, and would be applied to all of them. */
const OWN_VARIABLE = /^LISTINGS(D|API)_/;

interface InstanceStatus {
  instance: string;
  /** `receiver.listen`, or null if the settings do not say. */
  listen: string | null;
  status: Status | ReturnType<typeof downStatus>;
}

/** An instance with its admin address and token, or with the fault that kept them from being read. */
type Located = Instance & Pick<InstanceStatus, "listen"> & { config?: AdminConfig; fault?: unknown };

function locate(instance: Instance): Located {
  const environment = Object.fromEntries(Object.entries(process.env).filter(([key]) => !OWN_VARIABLE.test(key)));
  let listen: string | null = null;
  try {
    const settings = readSettings(instance.settingsFile, environment);
    // The rest of `[receiver]` may hold a secret that only the service can read.
    const address = receiverSettings.safeParse({ listen: objectOf(settings.given.receiver).listen }).data?.listen;
    if (address) listen = hostAndPort(address);
    return { ...instance, listen, config: adminConfig(settings) };
  } catch (fault) {
    return { ...instance, listen, fault };
  }
}

/** If two instances have the same admin address, as after copying a settings file, one would answer for both. */
function refuseSharedAddress(config: AdminConfig, all: Located[]): void {
  const address = hostAndPort(config.admin.listen);
  const sharer = all.find(
    (other) => other.config && other.config !== config && hostAndPort(other.config.admin.listen) === address,
  );
  if (sharer)
    throw new OperatorError(
      `admin.listen is ${address} in ${sharer.settingsFile} too: give each instance its own two ports and database`,
    );
}

/** Never throws, so that one broken instance hides no other. */
async function statusOfInstance({ name, listen, config, fault }: Located, all: Located[]): Promise<InstanceStatus> {
  const instance = layoutOf(name).unit;
  try {
    if (!config) throw fault;
    refuseSharedAddress(config, all);
    return { instance, listen, status: await callAdmin<Status>(config, "/v1/status") };
  } catch (error) {
    const remedy = forInstance(name, messageOf(error));
    const unknown = { code: "unknown", problem: "The service could not be asked.", remedy };
    const status = downStatus(remedy);
    return { instance, listen, status: error instanceof ServiceDown ? status : { ...status, problems: [unknown] } };
  }
}

/** An instance whose workers are down cannot say. */
function openAlertsInWords(status: Status): string {
  if (!hasWorkersFigures(status)) return "";
  const open = Object.values(status.alerts ?? {}).reduce((sum, count) => sum + count, 0);
  return `${counted(open, "alert")} open`;
}

function rowOf({ instance, listen, status }: InstanceStatus): string[] {
  const [first] = [...status.problems, ...status.warnings];
  const words =
    "version" in status
      ? [status.version, openAlertsInWords(status), `${verdictInWords(status)}${first ? `: ${first.problem}` : ""}`]
      : ["", "", `${first?.code}: ${first?.remedy}`];
  return [`${status.ok ? "✓" : "✗"} ${instance}`, listen ?? "", ...words];
}

async function statusOfAll(options: Shared & { root?: string }): Promise<void> {
  const all = allInstances(options).map(locate);
  const instances = await Promise.all(all.map((each) => statusOfInstance(each, all)));
  const ok = instances.every(({ status }) => status.ok);
  print(options, { ok, instances }, ...tableLines(instances.map(rowOf)));
  if (!ok) process.exitCode = 1;
}

const RECEIVERS_OWN_ROWS = ["Refused", "Certificate"];

function statusLines(status: Status): string[] {
  const { name, version, uptime_seconds, problems, warnings, mirror } = status;
  const budget = mirror?.budget.map(
    ({ window, used, limit }) => `${numeral(used)} of ${numeral(limit)} in the last ${window}`,
  );
  const rows = overview(status).filter(([label]) => hasWorkersFigures(status) || RECEIVERS_OWN_ROWS.includes(label));
  const tables = [sweepTable(status), destinationTable(status), reportTable(status)].filter(
    ({ rows }) => rows.length > 0,
  );
  return [
    `${name} ${version}, up ${duration(uptime_seconds * SECOND)}: ${verdictInWords(status)}`,
    ...problems.flatMap(({ problem, remedy }) => ["", `✗ ${problem}`, `  ${remedy}`]),
    ...warnings.flatMap(({ problem, remedy }) => ["", `! ${problem}`, `  ${remedy}`]),
    "",
    ...tableLines([...rows, ...(budget ? [["Requests", budget.join(" · ")]] : [])]),
    ...tables.flatMap(({ head, rows }) => ["", ...tableLines(rows, head)]),
  ];
}

export function addStatus(program: Command): void {
  const description = "Say whether it is working, and how to fix what is not. Exits 1 if there is a problem.";
  const command = define(program, "status", description, "status", "status --all")
    .option("--all", "one line for each installed instance")
    .addOption(new Option("--root <dir>", "like --all, for instances made by `install --root`").implies({ all: true }));

  onRun<{ all?: boolean; root?: string }>(command, async (options) => {
    if (options.all) return statusOfAll(options);
    const status = await callAdmin<Status>(adminOf(options), "/v1/status").catch((error) => {
      if (options.json && error instanceof ServiceDown) sayJson(downStatus(error.message));
      throw error;
    });
    print(options, status, ...statusLines(status));
    if (!status.ok) process.exitCode = 1;
  });
}
