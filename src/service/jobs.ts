// The work that may keep SQLite busy for a long time, and so runs in a child process.

import { doJob } from "../lib/child-process.ts";
import { exportQuery, previewQuery } from "../reports/export.ts";
import { runQuery, runQueryBatch } from "../reports/query.ts";

const QUERIES = [exportQuery, previewQuery, runQuery, runQueryBatch];

export async function runJobNamed(name: string): Promise<void> {
  // The others bring much code with them, which would add to the memory of every query.
  const isQuery = QUERIES.some((job) => job.name === name);
  return doJob(isQuery ? QUERIES : (await import("../maintenance/jobs.ts")).MAINTENANCE_JOBS, name);
}
