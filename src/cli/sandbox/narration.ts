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
    for (const delivery of ledger.deliveries()) {
      const result = ledger.resultOf(delivery);
      const isHistory = delivery.stream === "changes" && delivery.row_id <= history.changes;
      // The history is told as one thing, or it would bury the rest.
      const line = `${isHistory ? "history" : `${delivery.type} ${delivery.row_id}`} → ${resultInWords(result)}`;
      const telling = isHistory ? line : `${line} ${delivery.id} ${delivery.attempts}`;
      if (result.status === "queued" || told.has(telling)) continue;
      told.add(telling);
      narrate("delivery", line);
    }
  };
}
