import { mkdirSync, readdirSync } from "node:fs";
import { expect, it } from "vitest";
import { damage } from "../support/damage.ts";
import { eventually, site } from "../support/process.ts";

it("backs up from a child process, and names that copy when check finds damage", async () => {
  const s = await site({ backup: { folder: "backups" } });
  const folder = `${s.folder}/backups`;
  expect(await s.run("check")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`backups cannot be written to ${folder}`),
  });

  mkdirSync(folder);
  const service = await s.serve();
  await eventually(() => service.stdout).toContain("made a backup");
  const copy = `${folder}/${readdirSync(folder)[0]}`;
  expect((await s.run("status")).stdout).toContain(copy);
  service.child.kill();
  await service.exit;

  damage(s.database, "reviews");
  expect(await s.run("check")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(new RegExp(`The database is damaged.*restore --salvage.*restore ${copy}`, "s")),
  });
});
