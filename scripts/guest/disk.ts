// The guest's disk: a small Debian that has never heard of listingsd, with the binary in root's home folder.

import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

/** Kept between runs, because debootstrap takes minutes. */
const DEBIAN = resolve("node_modules/.cache/listingsd/guest");
const PACKAGES =
  "systemd-sysv,udev,dbus,sudo,sqlite3,curl,openssh-server,libpam-systemd,e2fsprogs,kmod,linux-image-cloud-amd64";

export interface Disk {
  image: string;
  kernel: string;
  initrd: string;
  /** The private key that logs in as root. */
  key: string;
}

function run(program: string, ...args: string[]): void {
  execFileSync(program, args, { stdio: ["ignore", "ignore", "inherit"] });
}

function bootstrap(): void {
  const partial = `${DEBIAN}.partial`;
  rmSync(partial, { recursive: true, force: true });
  mkdirSync(partial, { recursive: true });
  run("debootstrap", "--variant=minbase", `--include=${PACKAGES}`, "bookworm", partial);
  renameSync(partial, DEBIAN);
}

export function makeDisk(folder: string, binary: string): Disk {
  if (!existsSync(DEBIAN)) bootstrap();
  const [image, key] = [join(folder, "disk.img"), join(folder, "key")];
  run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key);
  const files = {
    "etc/hostname": "guest\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    // On a busy host, an emulated start or reload can outlast the usual 90 s.
    "etc/systemd/system.conf.d/emulated.conf": "[Manager]\nDefaultTimeoutStartSec=5min\n",
    // The address to which qemu forwards ports.
    "etc/systemd/network/qemu.network": "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n",
    "root/.ssh/authorized_keys": readFileSync(`${key}.pub`, "utf8"),
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(DEBIAN, path)), { recursive: true });
    writeFileSync(join(DEBIAN, path), text);
  }
  cpSync(binary, join(DEBIAN, "root/listingsd-linux-x64"));
  cpSync(join(import.meta.dirname, "released"), join(DEBIAN, "root/released"), { recursive: true });
  run("mke2fs", "-q", "-t", "ext4", "-d", DEBIAN, image, "4G");
  return { image, key, kernel: join(DEBIAN, "vmlinuz"), initrd: join(DEBIAN, "initrd.img") };
}
