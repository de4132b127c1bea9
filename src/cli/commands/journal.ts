import { LIMITS, type Client, type JournalEntry, type JournalQuery } from "../../client/index.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, warn, writeOut } from "../../terminal/terminal.js";
import { withClient, withLastingClient, type StationOptions } from "../support/station.js";
import { asCsv, asJson, asText, CSV_HEADING } from "./journal-formats.js";

type Options = StationOptions & JournalQuery & { follow?: boolean; csv?: boolean; last?: number };

const MISSED = "Some entries are missing here. They were evicted, or the store was wiped or restored.";

export function journal(options: Options): Promise<void> {
  const { follow, csv, json } = options;
  if (csv && json) throw new Error("Give --csv or --json, and not both.");
  const format = csv ? asCsv : json ? asJson : asText;
  const signal = follow ? stopSignal() : undefined;
  return (follow ? withLastingClient : withClient)(options, async (client) => {
    let count = 0;
    for await (const entries of batches(client, options, signal)) {
      const heading = csv && count === 0 && entries.length > 0 ? CSV_HEADING : "";
      count += entries.length;
      await writeOut(heading + entries.map(format).join(""));
    }
    if (count === 0 && csv) await writeOut(CSV_HEADING);
    else if (count === 0 && !json && !follow) await print("The journal has no such entries.");
  });
}

/** Yields the entries oldest first, a page at a time. With a signal, it then follows until that is aborted. */
async function* batches(client: Client, options: Options, signal?: AbortSignal): AsyncIterable<JournalEntry[]> {
  const { topic, station, kind, id, last } = options;
  const filter = { topic, station, kind, id };
  let { after } = options;
  if (last !== undefined) {
    ({ cursor: after } = await client.journal({ ...filter, after: "now" }));
    const latest: JournalEntry[] = [];
    for await (const entry of client.listJournal({ ...filter, newestFirst: true, limit: Math.min(last, LIMITS.page) }))
      if (latest.push(entry) >= last) break;
    yield latest.toReversed();
    if (!signal) return;
    after = latest[0]?.cursor ?? after;
  }
  if (signal) {
    for await (const entry of client.journal({ ...filter, after, follow: true, signal })) {
      if (entry.missed) warn(MISSED);
      yield [entry];
    }
    return;
  }
  do {
    const page = await client.journal({ ...filter, after, limit: LIMITS.page });
    if (page.missed) warn(MISSED);
    yield page.entries;
    after = page.next;
  } while (after !== undefined);
}
