// A virtual machine with systemd as init. It can reach nothing: commands and ports all go through one ssh connection.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { MINUTE, SECOND } from "../../src/lib/clock.ts";
import { until } from "../bench/rig.ts";
import { freePort } from "../free-port.ts";
import type { Disk } from "./disk.ts";

const COMMAND_TIMEOUT_MS = 10 * MINUTE;
/** With fixed addresses, qemu need not translate a program anew each time that it is run. */
const KERNEL_OPTIONS = "root=/dev/vda rw quiet norandmaps mitigations=off systemd.wants=systemd-networkd.service";

/** It is killed when this process exits. */
function background(program: string, args: string[], errors: "inherit" | "ignore" = "inherit"): ChildProcess {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", errors] });
  process.on("exit", () => child.kill("SIGKILL"));
  return child;
}

export class Machine {
  private qemu: ChildProcess | undefined;
  private login: string[] = [];

  /** `forwards` are ssh's own -L and -R options. */
  constructor(
    private readonly disk: Disk,
    private readonly forwards: string[],
  ) {}

  async boot(): Promise<void> {
    const { image, kernel, initrd, key } = this.disk;
    const port = await freePort();
    this.qemu = background("qemu-system-x86_64", [
      ...["-accel", "tcg", "-smp", "1", "-m", "512", "-display", "none"],
      ...["-kernel", kernel, "-initrd", initrd, "-append", KERNEL_OPTIONS],
      ...["-drive", `file=${image},format=raw,if=virtio`],
      ...["-nic", `user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:${port}-:22`],
    ]);
    const options = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "BatchMode=yes", "ConnectTimeout=20"];
    this.login = [
      ...["-q", "-F", "none", "-i", key, "-p", String(port), "-S", `${key}.${port}`],
      ...options.map((option) => `-o${option}`),
      "root@127.0.0.1",
    ];
    // qemu accepts connections long before sshd does.
    await until(() => this.succeeds("true"), "the guest to boot", SECOND);
    // It would complain of every power cut.
    background("ssh", ["-M", "-N", ...this.forwards, ...this.login], "ignore");
    await until(async () => (await once(spawn("ssh", ["-O", "check", ...this.login]), "exit"))[0] === 0, "ssh", SECOND);
    await this.attempt("systemctl is-system-running --wait");
  }

  /** Whatever the guest has not yet written to its disk is lost. */
  async cutPower(): Promise<void> {
    if (this.qemu?.kill("SIGKILL")) await once(this.qemu, "exit");
  }

  /** Runs shell commands as root, up to the first that fails. */
  async attempt(script: string, input = ""): Promise<{ code: number; output: string }> {
    const ssh = spawn("ssh", [...this.login, `exec 2>&1; set -e; ${script}`], { timeout: COMMAND_TIMEOUT_MS });
    // ssh may have failed before it reads its input, and its exit code says so.
    ssh.stdin.on("error", () => {}).end(input);
    const [[code], output] = await Promise.all([once(ssh, "exit"), text(ssh.stdout)]);
    return { code, output: output.trim() };
  }

  async succeeds(script: string): Promise<boolean> {
    return (await this.attempt(script)).code === 0;
  }

  /** Resolves to the output, and throws if the script fails. */
  async run(script: string, input = ""): Promise<string> {
    const { code, output } = await this.attempt(script, input);
    if (code !== 0) throw new Error(`\`${script}\` exited with ${code}:\n${output}`);
    return output;
  }

  /** Resolves to the output, and throws if the script succeeds. */
  async refuses(script: string): Promise<string> {
    const { code, output } = await this.attempt(script);
    if (code === 0) throw new Error(`\`${script}\` should have failed:\n${output}`);
    return output;
  }

  async write(path: string, contents: string): Promise<void> {
    await this.run(`cat > ${path}`, contents);
  }
}
