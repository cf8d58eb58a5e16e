// The work that may keep SQLite busy for a long time, and so runs in a child process.
import { doJob } from "../lib/child-process.ts";
import { addCopy, removeFiles } from "../maintenance/backups.ts";
import { lookForDamage } from "../maintenance/damage-check.ts";
import { exportQuery, previewQuery } from "../reports/export.ts";
import { runQuery, runQueryBatch } from "../reports/query.ts";

export function runJobNamed(name: string): Promise<void> {
  return doJob([addCopy, exportQuery, lookForDamage, previewQuery, removeFiles, runQuery, runQueryBatch], name);
}
