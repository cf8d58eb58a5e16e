import { writeFileSync } from "node:fs";
import { backfilled, MINUTE } from "./harness.ts";
import { mailServer } from "./mail.ts";

/** Two shops with nothing wrong, a mail server, and a sheet of people with these lines. */
export async function withPeople(lines, options = {}) {
  const h = await backfilled(options);
  const server = await mailServer();
  const file = `${h.folder}/people.csv`;
  const writeSheet = (all) => writeFileSync(file, all.join("\n"));
  writeSheet(lines);
  await h.restart({ mail: { url: server.url, from: "alerts@example.com" }, people: { file } });
  /** Takes the mails that have come since the last call, as "name: subject". */
  async function mailed(edit = () => {}, waitMs = MINUTE) {
    await edit();
    await h.run(waitMs);
    return server.mails
      .splice(0)
      .map(({ recipients, subject }) => `${recipients[0].split("@")[0]}: ${subject.replace("Kettle & Crumb ", "")}`);
  }
  return { h, server, writeSheet, mailed };
}
