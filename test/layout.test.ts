import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";

/** The folders, in the order of the table in the manual. Each may import only from those before it. */
const LAYERS = [...readFileSync("docs/architecture.md", "utf8").matchAll(/^\| `(\w+)\/` +\|/gm)].map(
  ([, name]) => name,
);

const FILES = readdirSync("src", { recursive: true })
  .map((name) => join("src", name))
  .filter((path) => path.endsWith(".ts"));

const layerOf = (path) => LAYERS.indexOf(path.split("/")[1]);

/** It goes by the text, so type imports, re-exports and `import()` all count. */
function importsOf(path) {
  const found = readFileSync(path, "utf8").matchAll(/(?:from |import |import\()"(\.[^"]+\.ts)"/g);
  return [...found].map(([, target]) => join(dirname(path), target));
}

it("has the folders that the manual lists, and no others", () => {
  expect(readdirSync("src").sort()).toEqual(LAYERS.toSorted());
});

it("imports only from a file's own folder and those above it", () => {
  const backwards = FILES.flatMap((path) =>
    importsOf(path)
      .filter((target) => !target.startsWith("src/") || layerOf(target) > layerOf(path))
      .map((target) => `${path} → ${target}`),
  );
  expect(backwards).toEqual([]);
});

it("has no files that import each other in a circle", () => {
  const circles = [];
  const visited = new Set();
  function visit(path, trail) {
    if (trail.includes(path)) circles.push([...trail.slice(trail.indexOf(path)), path].join(" → "));
    if (visited.has(path)) return;
    visited.add(path);
    for (const target of new Set(importsOf(path))) visit(target, [...trail, path]);
  }
  for (const path of FILES) visit(path, []);
  expect(circles).toEqual([]);
});

it("names no resource in the read engine, or where records are saved", () => {
  // A location's id is part of every change, and the product is named after listings.
  const resource = /review|repl(y|ies)|\blistings?\b|\bposts?\b|connected|\bstats\b|\blocations\.|resources\//i;
  const general = FILES.filter((path) => /^src\/mirror\/(sync|records)\//.test(path));
  expect(general.length).toBeGreaterThan(10);
  expect(general.filter((path) => resource.test(readFileSync(path, "utf8")))).toEqual([]);
});
