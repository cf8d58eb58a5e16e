import type { Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import { adminConfig, backupFolderIn } from "../config/main-thread.ts";
import { OperatorError } from "../lib/errors.ts";
import { counted, shorten } from "../lib/text.ts";
import { type ForgetAnswer, forgetRequest, forgetWhileStopped } from "../maintenance/erasure/eraser.ts";
import { define, onRun, print, settingsOf } from "./command.ts";
import { tableLines } from "./table.ts";

function linesOf({ reviews, erased, copies }: ForgetAnswer): string[] {
  const rows = reviews.map(({ id, posted_at, rating, site, replies, author_name, content }) =>
    [id, posted_at?.slice(0, 10), rating, site, replies, author_name, content].map((cell, column) =>
      column === 0 ? id : shorten(String(cell ?? ""), 40),
    ),
  );
  const what = `the name, picture, links, words and replies of ${counted(reviews.length, "review")}`;
  return [
    ...tableLines(rows, ["review", "date", "stars", "site", "replies", "author", "text"]),
    "",
    erased ? `Erased ${what}. Ratings and dates stay.` : `Nothing was erased. Add --yes to erase ${what}, for good.`,
    "It cannot reach what was already sent to destinations, the provider's own copy, or backups that you made yourself.",
    ...(copies.length > 0 ? ["Nor can it reach these copies. Delete them once you have a new backup:"] : []),
    ...copies.map((copy) => `  ${copy}`),
  ];
}

export function addForget(program: Command): void {
  const description = "Erase a reviewer's name and words. Without --yes, only list the reviews.";
  const command = define(program, "forget", description, 'forget --author "Early Riser" --yes')
    .option("--review <id>", "one review")
    .option("--author <name>", "every review under this name, whatever its case, accents or spacing")
    .option("--yes", "erase them, which cannot be undone");

  onRun<{ review?: string; author?: string; yes?: boolean }>(command, async (options) => {
    const { data: request } = forgetRequest.safeParse({
      review: options.review,
      author: options.author,
      erase: options.yes,
    });
    if (!request) throw new OperatorError("say what to forget: give either --review ID or --author NAME");
    const settings = settingsOf(options);
    const config = adminConfig(settings);
    const answer =
      (await forgetWhileStopped(config.database, request, backupFolderIn(settings))) ??
      (await callAdmin<ForgetAnswer>(config, "/v1/forget", request));
    print(options, answer, ...linesOf(answer));
  });
}
