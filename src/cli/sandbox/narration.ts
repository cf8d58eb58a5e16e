import type { Narrate } from "../stage.ts";
import { type Ledger, resultInWords } from "./ledger.ts";

/** Returns a function that tells what is new since it was last called. What the ledger holds now is history. */
export function narrator(ledger: Ledger, narrate: Narrate): () => void {
  const history = ledger.heads();
  const seen = { ...history };
  const told = new Set<string>();

  return () => {
    for (const { stream, id, type, summary } of ledger.entriesAfter(seen)) {
      seen[stream] = id;
      narrate(stream === "events" ? "event" : "change", `${type} ${id}: ${summary}`);
    }
    const queued = new Set<string>();
    for (const delivery of ledger.deliveries()) {
      const { id, attempts, destination, stream, row_id, type, subject } = delivery;
      const result = ledger.resultOf(delivery);
      const sending = `${destination} ${stream} ${row_id}`;
      const isResent = queued.has(sending);
      queued.add(sending);
      const isHistory = stream === "changes" && row_id <= history.changes && !isResent;
      const what = stream === "snapshots" ? `state of ${subject}` : `${type} ${row_id}`;
      // The history is told as one thing, or it would bury the rest.
      const line = `${isHistory ? "history" : what} → ${resultInWords(result)}`;
      const telling = isHistory ? line : `${line} ${id} ${attempts}`;
      if (result.status === "queued" || told.has(telling)) continue;
      told.add(telling);
      narrate("delivery", line);
    }
  };
}
