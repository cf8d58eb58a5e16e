// The Google and Facebook accounts through which the provider publishes.
import * as z from "zod";
import { connectedAccounts } from "../../db/schema.ts";
import { type Endpoint, PAGE_SIZE } from "../../provider/client.ts";
import { fieldsOf, flag, number, text, textSuchAs } from "../../provider/fields.ts";
import { opaqueIdOf } from "../../provider/ids.ts";
import { BY_OFFSET } from "../../provider/paging.ts";
import type { Columns, Shape } from "../records/shape.ts";
import { PRIORITY } from "../sync/budget.ts";
import { pagedRead } from "../sync/paged-read.ts";
import type { Resource } from "../sync/resource.ts";

const schema = z.looseObject({
  status: text,
  connectedAccountType: text,
  email: text,
  connectivityIssue: z.union([z.string(), z.looseObject({ issue: text })]).nullish(),
});

const knownFields = {
  ...fieldsOf(text, "connectedAccountId accountId email clientName remarks requestMatchesStatus"),
  connectedAccountType: textSuchAs("GoogleAccount FacebookAccount"),
  status: textSuchAs("CONNECTED MATCH_IN_PROGRESS CONNECTIVITY_ISSUE DISCONNECTED"),
  connectivityIssue: z
    .union([
      z.string(),
      z.looseObject({
        issue: textSuchAs("CREDENTIALS_INVALIDATED EXPIRED CONNECTED_LOCATIONS_ISSUE"),
        impactedLocationsCount: number,
      }),
    ])
    .nullish(),
  connectedLocationsCount: number,
  requestMatches: flag,
  lastFetchMatchesRequestedAt: text.describe("Not ISO 8601: 2026-07-06 21:43:07 UTC"),
};

const CONNECTED_ACCOUNT: Shape<z.infer<typeof schema>> = {
  name: "connected_account",
  table: connectedAccounts,
  id: connectedAccounts.id,
  schema,
  knownFields,
  idOf: (item) => opaqueIdOf(item.connectedAccountId),
  quiet: new Set(["lastFetchMatchesRequestedAt"]),
  columns: ({ connectedAccountType, email, status, connectivityIssue: issue }): Columns<typeof connectedAccounts> => ({
    type: connectedAccountType ?? null,
    email: email ?? null,
    status: status ?? null,
    issue: (typeof issue === "string" ? issue : issue?.issue) || null,
  }),
};

export const LIST: Endpoint<null> = {
  dataKey: "connectedAccountsInfo",
  paging: BY_OFFSET,
  pageSize: PAGE_SIZE,
  spellings: [() => ["/connected-accounts"]],
};

const kind = pagedRead({
  name: "connections",
  shape: CONNECTED_ACCOUNT,
  lists: [(client, _, from) => client.page(LIST, null, from)],
  showsAll: {},
});

export const CONNECTED_ACCOUNTS: Resource = {
  shapes: [CONNECTED_ACCOUNT],
  reads: [kind],
  sweeps: [
    {
      name: "connections",
      family: "connections",
      kind,
      pattern: "*/15 * * * *",
      priority: PRIORITY.frequent,
      catchesUp: true,
      cost: () => 1,
    },
  ],
  events: { connection: ({ accountId }) => [{ kind, key: "", named: accountId }] },
};
