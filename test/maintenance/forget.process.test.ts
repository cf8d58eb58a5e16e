import { join } from "node:path";
import { expect, it } from "vitest";
import { reviewEvent } from "../support/events.ts";
import { eventually, site } from "../support/process.ts";
import { tracesIn } from "../support/traces.ts";

it("forget lists, erases while serving and while stopped, and a new backup has no trace", async () => {
  const here = await site();
  const backup = join(here.folder, "backup.db");
  const service = await here.serve();
  for (const id of ["first", "second"]) await here.send(reviewEvent({ id, content: `The ${id} secret.` }));
  await eventually(() => here.column("SELECT count(*) FROM events")).toEqual([2]);

  const { stdout } = await here.run("forget", "--author", "EARLY RISER");
  expect(stdout).toMatch(/first.*second.*Add --yes.*cannot reach what was already sent/s);
  expect(tracesIn(here.database, /first secret/)).not.toEqual([]);
  expect(await here.json("forget", "--review", "first", "--yes")).toMatchObject({ erased: true });
  expect((await here.run("backup", backup, "--force")).code).toBe(0);
  expect([here.database, backup].flatMap((file) => tracesIn(file, /first secret/))).toEqual([]);

  process.kill(service.child.pid, "SIGKILL");
  await service.exit;
  expect(tracesIn(here.database, /second secret/)).not.toEqual([]);
  expect(await here.json("forget", "--author", "Early Riser", "--yes")).toMatchObject({ erased: true });
  expect(tracesIn(here.database, / secret\./)).toEqual([]);
  expect(here.column("SELECT count(*) FROM events")).toEqual([2]);
});
