import "./early-hangup.ts";
import { keepMemorySmall } from "./small-memory.ts";

async function runJob(name: string): Promise<void> {
  const { runJobNamed } = await import("../service/jobs.ts");
  keepMemorySmall();
  await runJobNamed(name);
}

// A job runs beside the process that started it, so it is spared the memory that the command line's code would take.
const [command, job = ""] = process.argv.slice(2);
void (command === "job" ? runJob(job) : import("./program.ts"));
