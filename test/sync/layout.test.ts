import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";

const filesIn = (...folders) =>
  folders
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => path.endsWith(".ts"));
const importsOf = (path) =>
  [...readFileSync(path, "utf8").matchAll(/from "(\.[^"]+\.ts)"/g)].map(([, target]) => join(dirname(path), target));

it("names no resource in the read engine or the mirror", () => {
  // A location's id is part of every change, and the product is named after listings.
  const named = filesIn("src/sync", "src/mirror").filter((path) =>
    /review|repl(y|ies)|\blistings?\b|\bposts?\b|connected|\bstats\b|\blocations\.|resources\//i.test(
      readFileSync(path, "utf8"),
    ),
  );
  expect(named).toEqual([]);
});

it("imports nothing in a circle from there, or from a resource", () => {
  const cleared = new Set();
  function visit(path, trail) {
    expect(trail, `${[...trail, path].join(" → ")}`).not.toContain(path);
    if (!cleared.has(path)) for (const target of importsOf(path)) visit(target, [...trail, path]);
    cleared.add(path);
  }
  for (const path of filesIn("src/sync", "src/mirror", "src/resources")) visit(path, []);
  expect(cleared.size).toBeGreaterThan(30);
});
