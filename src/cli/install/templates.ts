import { dirname } from "node:path";
import type { Config } from "../../config/config.ts";
import { type Address, hostAndPort } from "../../lib/http-server.ts";
import { timezone } from "../../lib/setting-values.ts";
import { BINARY, type Layout } from "./layout.ts";

const GENERATED = "# Written by `listingsd install`, which replaces it. Make changes with `systemctl edit`.";

export function sysusersFile({ unit }: Layout): string {
  return `u ${unit} - "Listings API webhook receiver" /var/lib/${unit}\n`;
}

export function socketUnit({ unit }: Layout, address: Address): string {
  // systemd takes no host names.
  const host = address.host === "localhost" ? "127.0.0.1" : address.host;
  return `${GENERATED}
# systemd holds the port, so a webhook that arrives during a restart waits instead of being refused.
[Unit]
Description=Webhook socket of ${unit}

[Socket]
ListenStream=${hostAndPort({ ...address, host })}
Backlog=4096
FreeBind=yes
# While the database's disk is missing every start fails, and at its limit the socket would close for good.
TriggerLimitIntervalSec=0

[Install]
WantedBy=sockets.target
`;
}

/** Where the text of a socket unit says to listen. */
export function addressIn(unitText: string): string | undefined {
  return /^ListenStream=(.*)/m.exec(unitText)?.[1];
}

function quoted(path: string): string {
  return JSON.stringify(path).replaceAll("%", "%%");
}

export function serviceUnit({ unit, settings }: Layout, { database, backup }: Config): string {
  const folder = quoted(dirname(database));
  // The dash lets the service start, and so keep webhooks, when the backups' drive is missing.
  const writable = backup.folder ? `${folder} ${quoted(`-${backup.folder}`)}` : folder;
  return `${GENERATED}
[Unit]
Description=Listings API webhook receiver (${unit})
Requires=${unit}.socket
After=${unit}.socket network.target
RequiresMountsFor=${folder}
# Giving up would close the socket, and the provider never sends an event twice.
StartLimitIntervalSec=0

[Service]
Type=notify
# The messages come from systemd-notify, which runs as a child.
NotifyAccess=all
ExecStart=${BINARY} serve --config ${settings}
ExecReload=${BINARY} reload --config ${settings}
WatchdogSec=30
# The default signal would dump core, with the secrets in it.
WatchdogSignal=SIGKILL
Restart=always
RestartSec=1
TimeoutStopSec=30

User=${unit}
Group=${unit}
# Members of the group may read the database.
UMask=0027
StateDirectory=${unit}
StateDirectoryMode=0750
ReadWritePaths=${writable}
# The binary unpacks its SQLite addon here.
CacheDirectory=${unit}
Environment=PKG_NATIVE_CACHE_PATH=/var/cache/${unit}

# MemoryDenyWriteExecute is left out because it crashes V8.
CapabilityBoundingSet=
LockPersonality=yes
NoNewPrivileges=yes
PrivateDevices=yes
PrivateTmp=yes
PrivateUsers=yes
ProcSubset=pid
ProtectClock=yes
ProtectControlGroups=yes
ProtectHome=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
ProtectSystem=strict
RemoveIPC=yes
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
`;
}

/** UTC if the machine's zone is not one that the settings take, such as `EST`. */
function machineZone(): string {
  return timezone.safeParse(Intl.DateTimeFormat().resolvedOptions().timeZone).data ?? "UTC";
}

export function settingsFile({ unit, database }: Layout, ports: { receiver: number; admin: number }): string {
  return `# Settings of ${unit}. After an edit, run \`listingsd check\` and then \`listingsd reload\`.
# A setting that is commented out shows its default, or an example.

name = "${unit}"
# Do not only change this: to move the database, follow "Under systemd" in docs/install.md.
database = "${database}"

[receiver]
# The socket unit is made from this, so run \`listingsd install\` again after changing it.
listen = "127.0.0.1:${ports.receiver}"
# From the dashboard's Webhooks page, which shows it once, after the URL is saved.
secret = ""
# path = "/webhooks"
# To serve HTTPS with no proxy, listen on "0.0.0.0:443" and set both of these.
# tls_cert = "/etc/listingsd/fullchain.pem"
# tls_key = "/etc/listingsd/privkey.pem"

[provider]
# A Read key is enough. Without one, events are stored and forwarded but nothing is mirrored.
key = ""
# "launch" or "growth". For a contract, set per_minute, per_hour and per_day.
plan = "launch"
# The part of the plan that listingsd may use. The rest is for the account's other programs.
# share = 0.8

[admin]
listen = "127.0.0.1:${ports.admin}"

[sweeps]
# Each is a cron pattern, or "off".
# reviews_full = "20 3 * * *"
# The zone of schedules, the page and messages. It was this machine's when this file was written.
timezone = "${machineZone()}"

[alerts]
# A review is bad with this many stars or fewer, and flagged if it has one of these words.
# stars = 2
# words = ["allerg*", "food poisoning"]

[heartbeat]
# Fetched each minute while there is no problem, for a service that raises the alarm when it stops.
# url = "https://heartbeat.example.com/ping/abc123"

[backup]
# A folder of its own, best on another disk. Run \`listingsd install\` again after setting it.
# folder = "/mnt/backup/${unit}"
# schedule = "40 2 * * *"
# keep = 7

[retention]
# events = "90d"
# changes = "365d"
# deliveries = "30d"

# To mail each manager about their own shops, save a sheet as CSV beside this file, with the columns email and locations.
# [mail]
# url = "smtp://alerts@example.com:password@smtp.example.com"
# from = "Review alerts <alerts@example.com>"

# [people]
# file = "${unit.replace("listingsd", "people")}.csv"
# remind_after = "24h"

# [[report]]
# name = "weekly"
# to = ["people"]

# [[destination]]
# name = "bad-reviews"
# type = "slack"
# url = "https://hooks.slack.com/services/…"
# alerts = ["bad_reviews"]
`;
}
