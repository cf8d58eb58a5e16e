// Postfix, Exim and ntfy, each run from a folder. Both mail servers follow the same rules, and pass no mail on.

import { execFileSync, spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "./bench/rig.ts";

/** Only /etc/hosts knows this name. */
export const HOST = "mail.shop.test";
/** What is refused until `relent`: a sender at MAIL, a sender after DATA, and an address for the time being. */
export const REFUSED = { sender: "stranger@shop.test", data: "unverified@shop.test", later: "busy@shop.test" };
const KNOWN = ["ann@shop.test", "bob@shop.test", REFUSED.later];

const PACKAGES = ["postfix", "exim4-daemon-light"];
const LIBRARIES = /^ *Depends: (lib(?!c6)\S+)/gm;

export interface MailServer {
  port: number;
  /** An address for each mail that it has taken. */
  taken(): string[];
}

export function output(program: string, args: string[], options: object = {}): string {
  return execFileSync(program, args, { encoding: "utf8", stdio: "pipe", ...options });
}

/** The packages are unpacked and not installed, so the machine gains no daemon. */
export function download(folder: string): void {
  const libraries = [...output("apt-cache", ["depends", ...PACKAGES]).matchAll(LIBRARIES)].map(([, name = ""]) => name);
  output("apt-get", ["download", ...new Set([...PACKAGES, ...libraries])], { cwd: folder });
  for (const file of readdirSync(folder)) output("dpkg", ["-x", file, "root"], { cwd: folder });
  output("micromamba", [
    "create",
    "-y",
    "-p",
    join(folder, "ntfy"),
    "--override-channels",
    "-c",
    "conda-forge",
    "ntfy",
  ]);
  chmodSync(folder, 0o755);
}

/** Needs a mount namespace, in which alone these files change. */
export function prepare(folder: string): void {
  const additions = {
    hosts: `127.0.0.1 ${HOST}`,
    passwd: "postfix:x:64001:64001::/:/bin/false\nDebian-exim:x:64002:64002::/:/bin/false",
    group: "postfix:x:64001:\nDebian-exim:x:64002:\npostdrop:x:64003:",
  };
  for (const [name, lines] of Object.entries(additions)) {
    writeFileSync(join(folder, name), `${readFileSync(`/etc/${name}`, "utf8")}\n${lines}\n`);
    output("mount", ["--bind", join(folder, name), `/etc/${name}`]);
  }
  output("ip", ["link", "set", "lo", "up"]);
  writeFileSync(join(folder, "known"), KNOWN.map((address) => `${address} OK\n`).join(""));
  writeFileSync(join(folder, "sender"), `${REFUSED.sender} 550 Not one of ours\n`);
  writeFileSync(join(folder, "data"), `${REFUSED.data} 550 No verified identity\n`);
  writeFileSync(join(folder, "later"), `${REFUSED.later} 450 Come back later\n`);
}

export function relent(folder: string): void {
  for (const rule of Object.keys(REFUSED)) writeFileSync(join(folder, rule), "");
}

async function start(folder: string, port: number, program: string, args: string[]): Promise<void> {
  const triplet = `${output("uname", ["-m"]).trim()}-linux-gnu`;
  const libraries = ["usr/lib/postfix", `usr/lib/${triplet}`, `lib/${triplet}`].map((each) =>
    join(folder, "root", each),
  );
  const env = { PATH: process.env.PATH, LD_LIBRARY_PATH: libraries.join(":") };
  const child = spawn(join(folder, program), args, { env, stdio: ["ignore", "ignore", "inherit"] });
  await until(async () => {
    if (child.exitCode !== null) throw new Error(`${program} ended with ${child.exitCode}`);
    return output("ss", ["-Hltn", `sport = ${port}`]) !== "";
  }, program);
}

function found(log: string, pattern: RegExp): string[] {
  const text = existsSync(log) ? readFileSync(log, "utf8") : "";
  return [...text.matchAll(pattern)].flatMap(([, addresses = ""]) => addresses.split(" "));
}

export async function startPostfix(folder: string): Promise<MailServer> {
  const [home, port] = [join(folder, "postfix"), 2525];
  const owned = "data incoming active deferred defer bounce trace hold private public".split(" ");
  for (const name of [...owned, "pid"]) mkdirSync(join(home, name), { recursive: true });
  output("chown", ["postfix", ...owned], { cwd: home });
  writeFileSync(
    join(home, "main.cf"),
    `compatibility_level = 3.6
myhostname = ${HOST}
queue_directory = ${home}
data_directory = ${home}/data
daemon_directory = ${folder}/root/usr/lib/postfix/sbin
meta_directory = ${home}
import_environment = MAIL_CONFIG LD_LIBRARY_PATH
maillog_file = ${home}/log
maillog_file_prefixes = ${home}
inet_protocols = ipv4
alias_maps =
mydestination = shop.test
local_transport = discard
default_transport = discard
local_recipient_maps = texthash:${folder}/known
smtpd_delay_reject = no
smtpd_sender_restrictions = check_sender_access texthash:${folder}/sender
smtpd_recipient_restrictions = check_recipient_access texthash:${folder}/later
smtpd_end_of_data_restrictions = check_sender_access texthash:${folder}/data
`,
  );
  writeFileSync(
    join(home, "master.cf"),
    `127.0.0.1:${port} inet n - n - - smtpd -o max_use=1
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
${["bounce", "defer", "trace"].map((name) => `${name} unix - - n - 0 bounce`).join("\n")}
${["discard", "anvil", "proxymap"].map((name) => `${name} unix - - n - 1 ${name}`).join("\n")}
postlog unix-dgram n - n - 1 postlogd
`,
  );
  await start(folder, port, "root/usr/lib/postfix/sbin/master", ["-c", home, "-d"]);
  return { port, taken: () => found(join(home, "log"), / to=<(\S+)>.*status=sent/g) };
}

export async function startExim(folder: string): Promise<MailServer> {
  const [home, port] = [join(folder, "exim"), 2526];
  mkdirSync(home);
  output("chown", ["Debian-exim", home]);
  writeFileSync(
    join(folder, "exim.conf"),
    `primary_hostname = ${HOST}
spool_directory = ${home}
log_file_path = ${home}/%slog
log_selector = +received_recipients
local_interfaces = 127.0.0.1.${port}
keep_environment =
tls_advertise_hosts =
queue_only
acl_smtp_mail = mail
acl_smtp_rcpt = rcpt
acl_smtp_data = data
begin acl
mail:
  deny senders = lsearch;${folder}/sender
       message = Not one of ours
  accept
rcpt:
  defer recipients = lsearch;${folder}/later
        message = Come back later
  require verify = recipient
  accept
data:
  deny senders = lsearch;${folder}/data
       message = No verified identity
  accept
begin routers
known:
  driver = redirect
  local_parts = ${KNOWN.map((address) => address.split("@")[0]).join(" : ")}
  data = :blackhole:
`,
  );
  await start(folder, port, "root/usr/sbin/exim4", ["-C", join(folder, "exim.conf"), "-bdf"]);
  return { port, taken: () => found(join(home, "mainlog"), / <= .* for (.*)/g) };
}

/** Only the token that it gives may use a topic. */
export async function startNtfy(folder: string): Promise<{ url: string; token: string }> {
  const [port, token] = [2580, `tk_${"a".repeat(29)}`];
  const settings = {
    "listen-http": `127.0.0.1:${port}`,
    "log-level": "error",
    "auth-file": join(folder, "ntfy.db"),
    "auth-default-access": "deny-all",
    "auth-users": [`owner:$2a$10$${"a".repeat(53)}:admin`],
    "auth-tokens": [`owner:${token}`],
  };
  writeFileSync(join(folder, "ntfy.yml"), JSON.stringify(settings));
  await start(folder, port, "ntfy/bin/ntfy", ["serve", "--config", join(folder, "ntfy.yml")]);
  return { url: `http://127.0.0.1:${port}/shop`, token };
}
