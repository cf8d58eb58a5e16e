import { readFileSync, writeFileSync } from "node:fs";
import { freePort } from "../../scripts/free-port.ts";
import { temporaryFolder } from "./harness.ts";
import { eventually, launch } from "./process.ts";

/** Runs the first Caddyfile under a heading of docs/install.md on loopback, with its upstreams replaced. Returns its address. */
export async function caddyFrom(heading, upstreams, { tls_cert, tls_key, onStart } = {}) {
  const folder = temporaryFolder();
  const url = `${tls_cert ? "https" : "http"}://127.0.0.1:${await freePort()}`;
  const [, section] = readFileSync("docs/install.md", "utf8").split(`# ${heading}\n`);
  const [, manual] = /```caddyfile\n(.*?)```/s.exec(section);
  const local = manual
    .replace(/reverse_proxy (\S+)/g, (_, upstream) => `reverse_proxy 127.0.0.1:${upstreams[upstream]}`)
    .replace("hooks.example.com {", `${url} {\nbind 127.0.0.1\n${tls_cert ? `tls ${tls_cert} ${tls_key}` : ""}`);
  const withOptions = local.startsWith("{") ? local : `{\n}\n${local}`;
  writeFileSync(`${folder}/Caddyfile`, withOptions.replace("{", "{\nadmin off\nauto_https off"));
  const caddy = launch(["caddy", "run"], { cwd: folder, env: { HOME: folder } });
  await eventually(() => caddy.stderr).toContain("serving initial configuration");
  onStart?.(caddy);
  return url;
}
