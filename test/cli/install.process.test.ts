import {
  appendFileSync,
  chownSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { expect, it } from "vitest";
import { layoutOf } from "../../src/cli/install/layout.ts";
import { settingsFile } from "../../src/cli/install/templates.ts";
import { loadConfig } from "../../src/config/config.ts";
import { temporaryFolder } from "../support/harness.ts";
import { BINARY, finished, LISTINGSD } from "../support/process.ts";
import { lacks } from "../support/programs.ts";

/** The source has no binary of its own to copy, so it is given a stand-in. */
function install(root, ...args) {
  return finished([...LISTINGSD, "install", "--root", root, ...(BINARY ? [] : ["--binary", "/bin/sh"]), ...args]);
}

it("writes the binary, a user, both units and private settings, and prints the next steps", async () => {
  const root = temporaryFolder();
  expect(await install(root)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("systemctl enable --now listingsd.socket listingsd"),
  });
  const modeOf = (path) => (statSync(root + path).mode & 0o777).toString(8);
  expect(["/usr/local/bin/listingsd", "/etc/listingsd/listingsd.toml", "/etc/listingsd"].map(modeOf)).toEqual([
    "755",
    "600",
    "755",
  ]);
  expect(statSync(`${root}/usr/local/bin/listingsd`).size).toBe(statSync(BINARY ?? "/bin/sh").size);
  expect(readFileSync(`${root}/etc/sysusers.d/listingsd.conf`, "utf8")).toMatch(/^u listingsd - /);
  expect(loadConfig(`${root}/etc/listingsd/listingsd.toml`, {}).database).toBe("/var/lib/listingsd/listingsd.db");
});

it.skipIf(process.getuid() !== 0)("leaves the binary owned by root, whoever owned the one before", async () => {
  const root = temporaryFolder();
  const binary = `${root}/usr/local/bin/listingsd`;
  await install(root);
  chownSync(binary, 4242, 4242);
  await install(root);
  expect(statSync(binary)).toMatchObject({ uid: 0, gid: 0 });
});

it("upgrades without touching the settings, and moves the socket when they do", async () => {
  const root = temporaryFolder();
  const settings = `${root}/etc/listingsd/listingsd.toml`;
  await install(root);
  appendFileSync(settings, "# mine\n");
  expect((await install(root)).stdout).toContain(
    "enable listingsd.socket listingsd\n  sudo systemctl restart listingsd\n",
  );
  expect(readFileSync(settings, "utf8")).toContain("# mine");

  writeFileSync(settings, 'database = "/mnt/my ssd/l.db"\n[receiver]\nlisten = "0.0.0.0:443"');
  expect((await install(root)).stdout).toContain("restart listingsd.socket");
  expect(readFileSync(`${root}/etc/systemd/system/listingsd.socket`, "utf8")).toContain("ListenStream=0.0.0.0:443");
  expect(readFileSync(`${root}/etc/systemd/system/listingsd.service`, "utf8")).toContain(
    'ReadWritePaths="/mnt/my ssd"',
  );
});

it("lets the unit write to the backup folder and start without it, and refuses one that the unit hides", async () => {
  const root = temporaryFolder();
  const settings = `${root}/etc/listingsd/listingsd.toml`;
  mkdirSync(`${root}/etc/listingsd`, { recursive: true });
  writeFileSync(settings, 'database = "/srv/l.db"\n[backup]\nfolder = "/mnt/usb stick"');
  await install(root);
  expect(readFileSync(`${root}/etc/systemd/system/listingsd.service`, "utf8")).toContain(
    'ReadWritePaths="/srv" "-/mnt/usb stick"\n',
  );
  writeFileSync(settings, '[backup]\nfolder = "/home/pi/backups"');
  expect(await install(root)).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot see into /home") });
});

it("gives each named instance its own ports, user and files", async () => {
  const root = temporaryFolder();
  for (const args of [["--name", "north"], [], ["--name", "south"]]) await install(root, ...args);
  const configs = ["", "-north", "-south"].map((suffix) =>
    loadConfig(`${root}/etc/listingsd/listingsd${suffix}.toml`, {}),
  );
  expect(
    new Set(configs.flatMap(({ receiver, admin, database }) => [receiver.listen.port, admin.listen.port, database]))
      .size,
  ).toBe(9);
  expect(readFileSync(`${root}/etc/systemd/system/listingsd-north.service`, "utf8")).toMatch(
    /listingsd-north.toml.*User=listingsd-north/s,
  );
  expect(readFileSync(`${root}/etc/listingsd/listingsd-north.toml`, "utf8")).toContain(
    "`listingsd --name north check` and then `listingsd --name north reload`",
  );
  expect((await install(root, "--name", "../up")).stderr).toContain("--name must be");
  expect((await finished([...LISTINGSD, "status", "--name", "nowhere"])).stderr).toContain(
    "/etc/listingsd/listingsd-nowhere.toml",
  );
});

it.skipIf(lacks("systemd-analyze"))("writes units that systemd verifies, and scores at 2.0 or better", async () => {
  const root = temporaryFolder();
  await install(root);
  const [service, socket] = ["service", "socket"].map((kind) => `${root}/etc/systemd/system/listingsd.${kind}`);
  writeFileSync(service, readFileSync(service, "utf8").replace(/^Exec\w+=/gm, `$&${root}`));
  expect(await finished(["systemd-analyze", "verify", "--recursive-errors=no", service, socket])).toMatchObject({
    code: 0,
    stderr: "",
  });
  const { stdout } = await finished(["systemd-analyze", "security", "--offline=true", service]);
  expect(Number(/exposure level for .*: ([\d.]+)/.exec(stdout)[1])).toBeLessThanOrEqual(2);
});

it("suggests a sheet of its own for each instance", () => {
  const sheetOf = (name) => /file = "(.*)"/.exec(settingsFile(layoutOf(name), { receiver: 1, admin: 2 }))[1];
  expect([undefined, "north", "south"].map(sheetOf)).toEqual(["people.csv", "people-north.csv", "people-south.csv"]);
});

it("takes a sheet beside the settings, and refuses one that the unit hides, even behind a link", async () => {
  const root = temporaryFolder();
  const folder = `${root}/etc/listingsd`;
  await install(root);
  const example = readFileSync(`${folder}/listingsd.toml`, "utf8");
  writeFileSync(
    `${folder}/listingsd.toml`,
    example.replace(/^# \[mail\].*/ms, (rest) => rest.replace(/^# /gm, "")),
  );
  writeFileSync(`${folder}/people.csv`, "email,locations\nann@example.com,KC-1\n");
  expect(await install(root)).toMatchObject({ code: 0 });
  expect(loadConfig(`${folder}/listingsd.toml`, {}).destination.map(({ name }) => name)).toContain("ann@example.com");

  mkdirSync(`${root}/home`);
  renameSync(`${folder}/people.csv`, `${root}/home/people.csv`);
  symlinkSync(`${root}/home/people.csv`, `${folder}/people.csv`);
  expect(await install(root)).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot see into /home") });
});
