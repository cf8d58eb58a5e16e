import type { Account, Parsed } from "../provider/records.ts";
import type { Mirror, Origin, Shape } from "./mirror.ts";

const ACCOUNT: Shape<Account> = {
  resource: "connected_account",
  quiet: new Set(["lastFetchMatchesRequestedAt"]),
  columns: ({ connectedAccountType, email, status, connectivityIssue: issue }) => ({
    type: connectedAccountType ?? null,
    email: email ?? null,
    status: status ?? null,
    issue: (typeof issue === "string" ? issue : issue?.issue) || null,
  }),
};

export function saveAccounts(mirror: Mirror, answer: Parsed<Account>, origin: Origin): void {
  mirror.noteUnreadable("connected_account", answer);
  for (const { id, record } of answer.records) mirror.save(ACCOUNT, id, record, origin);
}
