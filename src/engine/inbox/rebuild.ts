import { ensureIn, type Work } from "../base/index.js";
import { keyOf, nameKey, numberOf, type RebuildContext, type TableSpec } from "../storage/index.js";
import { readPlaceKey, type RangeMap } from "../streams/index.js";
import type { KnownId } from "./inbox-message.js";
import { ID_BYTES } from "./known-ids.js";
import { InStreamRebuilder, type IdEvidence } from "./rebuild-stream.js";
import { INBOX_TABLES } from "./tables.js";

/** Rebuilds the inbox. A stream whose own record is lost is dropped whole, as if the store had been wiped. */
export function* rebuildInbox(rebuild: RebuildContext): Work {
  const evidenceByStream = yield* readEvidence(rebuild);
  const lostListeners = new Set(rebuild.losses.listeners);
  const kept = new Map<string, RangeMap<"kept">>();
  const foundIds = new Map<string, KnownId>();
  for (const [key, record] of rebuild.scan(INBOX_TABLES.inStreams)) {
    const { topic } = record;
    if (topic.kind === "event" && lostListeners.has(topic.listener)) continue;
    const stream = new InStreamRebuilder(rebuild, key, record, evidenceByStream.get(key), foundIds);
    yield* stream.run();
    yield;
    kept.set(key, stream.kept);
    if (topic.kind === "event") rebuild.put(INBOX_TABLES.listenerStreams, nameKey(topic.listener) + key, true);
  }
  const dropped = new Set<string>();
  for (const table of [INBOX_TABLES.inRanges, INBOX_TABLES.inboxMessages] as TableSpec[]) {
    for (const [key] of rebuild.scan(table)) {
      yield;
      const { stream } = readPlaceKey(key);
      if (kept.has(stream)) continue;
      dropped.add(stream);
      if (table === INBOX_TABLES.inboxMessages) rebuild.losses.received++;
    }
  }
  rebuild.losses.streams = dropped.size;
  // When serials start again, peers assume a lost store and ask about everything that is unsettled.
  if (dropped.size > 0) rebuild.counters.nextSerial = 0;
  yield* rebuildIds(rebuild, kept, foundIds);
}

/** Whether a received message's id may have been lost, so that a repeat of the message would not be recognised. */
export const mayHaveLostIds = (rebuild: RebuildContext): boolean =>
  [INBOX_TABLES.ids, INBOX_TABLES.pastIds, INBOX_TABLES.forgotten].some((table) => rebuild.mayLack(table));

function* readEvidence(rebuild: RebuildContext): Work<Map<string, IdEvidence>> {
  const evidenceByStream = new Map<string, IdEvidence>();
  for (const [, { stream, seq, verdict, revision }] of rebuild.scan(INBOX_TABLES.ids)) {
    const evidence = ensureIn(evidenceByStream, stream, () => ({ last: 0, passes: new Map<number, number>() }));
    evidence.last = Math.max(evidence.last, seq);
    if (verdict === "pass") evidence.passes.set(seq, revision ?? 0);
    yield;
  }
  return evidenceByStream;
}

function* rebuildIds(rebuild: RebuildContext, kept: Map<string, RangeMap<"kept">>, found: Map<string, KnownId>): Work {
  const { counters } = rebuild;
  const log = new Map<number, string>();
  for (const [key, id] of rebuild.scan(INBOX_TABLES.idLog)) log.set(numberOf(key), id);
  const put = (id: string, known: KnownId): void => {
    rebuild.put(INBOX_TABLES.ids, id, known);
    counters.usedBytes += ID_BYTES;
    if (known.logIndex !== undefined) log.set(known.logIndex, id);
  };
  for (const [id, known] of rebuild.scan(INBOX_TABLES.ids)) {
    const isKept = known.verdict !== undefined || kept.get(known.stream)?.at(known.seq) !== undefined;
    yield put(id, isKept ? known : { ...known, verdict: "none", seen: true });
  }
  for (const [id, known] of found) yield put(id, known);
  for (const logIndex of log.keys()) rebuild.raise("nextSettledId", logIndex + 1);
  counters.oldestSettledId = [...log.keys()].reduce((a, b) => Math.min(a, b), counters.nextSettledId);
  // The log must have no gaps, so an entry whose id is lost is written empty.
  for (let logIndex = counters.oldestSettledId; logIndex < counters.nextSettledId; logIndex++)
    yield rebuild.put(INBOX_TABLES.idLog, keyOf(logIndex), log.get(logIndex) ?? "");
}
