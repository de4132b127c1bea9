import type { Entry } from "../../../protocol/api/journal-types.js";
import type { Status } from "../../../protocol/api/types.js";
import type { Station } from "../../../src/sim/index.js";
import { entriesOf } from "../sim/journal.js";

const outcomeOf = ({ status, cause }: { status?: string; cause?: string }) => cause ?? status ?? "pending";

/** Lists where a station's journal repeats itself, or disagrees with its outbox. Damage can cause both. */
export async function judgeJournal(station: Station, outbox: Status[]): Promise<string[]> {
  const breaches: string[] = [];
  const breach = (text: string) => breaches.push(`the journal of ${station.label} ${text}`);
  /** The latest entry for each message that was sent here, and each of its recipients. */
  const latest = new Map<string, Entry>();
  const connection = station.connectUnrecorded();
  for (const entry of await entriesOf(connection)) {
    if (entry.kind !== "sent" && entry.side !== "sender") continue;
    for (const key of entry.to!.map((name) => `${entry.id} to ${name}`)) {
      const before = latest.get(key);
      const isSameVerdict = before && outcomeOf(before) === outcomeOf(entry) && before.reason === entry.reason;
      if (entry.kind === "sent" ? before && !entry.again : isSameVerdict) breach(`repeats ${entry.kind} for ${key}`);
      latest.set(key, entry);
    }
  }
  connection.close();
  for (const { id, recipients } of outbox) {
    for (const recipient of recipients) {
      // A message with no entry has been evicted.
      const entry = latest.get(`${id} to ${recipient.name}`);
      if (entry && outcomeOf(entry) !== outcomeOf(recipient))
        breach(`ends ${id} to ${recipient.name} as ${outcomeOf(entry)}, and its status is ${outcomeOf(recipient)}`);
    }
  }
  return breaches;
}
