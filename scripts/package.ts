// Builds the binaries described in build.config.ts, or only those named: `npm run package -- x64`.
// With --official, pkg fetches Node from its makers.

import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { transformSync } from "esbuild";
import { z } from "zod";
import config from "../build.config.ts";
import { writeBundle } from "./binary/bundle.ts";

type Architecture = (typeof architectures)[number];

const WORK = resolve("node_modules/.cache/listingsd");
const { values, positionals } = parseArgs({ options: { official: { type: "boolean" } }, allowPositionals: true });
const { official } = values;
const architectures = z
  .array(z.enum(config.architectures))
  .parse(positionals.length > 0 ? positionals : config.architectures);

/** The short hash, followed by "-dirty" if there are uncommitted edits. */
const commit = execFileSync("git", ["describe", "--always", "--dirty", "--exclude=*"], { encoding: "utf8" }).trim();

/** Downloads an npm package, checks its hash and unpacks it. Returns its folder. */
function fetchPackage(name: string, version: string, integrity: string): string {
  const folder = join(WORK, `${name}-${version}`);
  const tarball = `${folder}.tgz`;
  if (!existsSync(tarball)) execFileSync("npm", ["pack", "--silent", `${name}@${version}`, "--pack-destination", WORK]);
  if (`sha512-${hash("sha512", readFileSync(tarball), "base64")}` !== integrity) {
    throw new Error(`${tarball} does not match its hash in build.config.ts: delete it and try again`);
  }
  if (!existsSync(folder)) {
    mkdirSync(`${folder}.partial`, { recursive: true });
    execFileSync("tar", ["-xzf", tarball, "-C", `${folder}.partial`, "--strip-components=1"]);
    renameSync(`${folder}.partial`, folder);
  }
  return folder;
}

function fetchNode(architecture: Architecture): string {
  return fetchPackage(`node-linux-${architecture}`, config.node.version, config.node.integrity[architecture]);
}

/** pkg downloads Node unless its cache holds an archive and an executable, each with an .ok file beside it. */
function fillPkgCache(home: string): void {
  const cache = join(home, ".pkg-cache/sea");
  for (const architecture of architectures) {
    const name = join(cache, `node-v${config.node.version}-linux-${architecture}`);
    mkdirSync(join(name, "bin"), { recursive: true });
    cpSync(join(fetchNode(architecture), "bin/node"), join(name, "bin/node"));
    for (const marker of [".tar.gz", ".tar.gz.ok", "/bin/node.ok"]) writeFileSync(name + marker, "");
  }
}

/** pkg has no option to run code before its own, so a copy of it is given ours. Returns the copy's command. */
function preparePkg(): string {
  const folder = join(WORK, "pkg");
  rmSync(folder, { recursive: true, force: true });
  cpSync("node_modules/@yao-pkg/pkg", folder, { recursive: true });
  const bootstrap = join(folder, "prelude/sea-bootstrap.bundle.js");
  const code = `"use strict";\n${readFileSync(config.beforePkg)}${readFileSync(bootstrap)}`;
  // The main thread holds this text for good.
  writeFileSync(bootstrap, transformSync(code, { minifyWhitespace: true }).code);
  return join(folder, "lib-es5/bin.js");
}

/** Lays out the bundle as deep as the source is, so that it finds the migrations by the same relative path. */
async function bundle(architecture: Architecture): Promise<string> {
  // Not under node_modules, where pkg would take it for a dependency and lose its assets.
  const folder = mkdtempSync(join(tmpdir(), "listingsd-bundle-"));
  const sqlite = fetchPackage("better-sqlite3", config.sqlite.version, config.sqlite.integrity);
  const driver = join(sqlite, `lib/linux-${architecture}.js`);
  await writeBundle(join(folder, "src/bundle"), driver, commit);
  cpSync(config.assets, join(folder, config.assets), { recursive: true });
  const manifest = {
    name: "listingsd",
    bin: "src/bundle/main.cjs",
    pkg: { assets: ["src/**/*", `${config.assets}/**/*`] },
  };
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  return folder;
}

if (process.platform !== "linux") throw new Error("the binaries can only be built on Linux");
const home = join(WORK, official ? "home-official" : "home");
mkdirSync(home, { recursive: true });
mkdirSync(config.output, { recursive: true });
if (!official) fillPkgCache(home);
// pkg's --sea mode needs Node 22 or later to run on.
const isNewEnough = Number.parseInt(process.versions.node, 10) >= 22;
const node = isNewEnough ? process.execPath : join(fetchNode(process.arch as Architecture), "bin/node");

const pkg = preparePkg();
const checksums: string[] = [];
for (const architecture of architectures) {
  const name = `listingsd-linux-${architecture}`;
  const output = resolve(config.output, name);
  const target = `node${config.node.version}-linux-${architecture}`;
  const bundled = await bundle(architecture);
  const args = [pkg, bundled, "--sea", "--targets", target, "--output", output];
  execFileSync(node, args, { env: { ...process.env, HOME: home }, stdio: ["ignore", "ignore", "inherit"] });
  rmSync(bundled, { recursive: true });
  const binary = readFileSync(output);
  checksums.push(`${hash("sha256", binary)}  ${name}\n`);
  console.log(`${config.output}/${name}: ${Math.round(binary.length / 1e6)} MB`);
}
writeFileSync(join(config.output, "SHA256SUMS"), checksums.join(""));
