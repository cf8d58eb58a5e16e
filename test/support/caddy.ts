import { readFileSync, writeFileSync } from "node:fs";
import { freePort } from "../../scripts/free-port.ts";
import { temporaryFolder } from "./harness.ts";
import { eventually, launch } from "./process.ts";

/** Runs the first Caddyfile in a page of the manual on loopback, with its upstreams replaced. Returns its address. */
export async function caddyFrom(page, upstreams, { tls_cert, tls_key } = {}) {
  const folder = temporaryFolder();
  const url = `${tls_cert ? "https" : "http"}://127.0.0.1:${await freePort()}`;
  const [, manual] = /```caddyfile\n(.*?)```/s.exec(readFileSync(page, "utf8"));
  const local = manual
    .replace(/reverse_proxy (\S+)/g, (_, upstream) => `reverse_proxy 127.0.0.1:${upstreams[upstream]}`)
    .replace("hooks.example.com {", `${url} {\nbind 127.0.0.1\n${tls_cert ? `tls ${tls_cert} ${tls_key}` : ""}`);
  writeFileSync(`${folder}/Caddyfile`, `{\nadmin off\nauto_https off\n}\n${local}`);
  const caddy = launch(["caddy", "run"], { cwd: folder, env: { HOME: folder } });
  await eventually(() => caddy.stderr).toContain("serving initial configuration");
  return url;
}
