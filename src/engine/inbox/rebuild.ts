import type { Work } from "../base/index.js";
import { keyOf, nameKey, numberOf, type RebuildContext, type TableSpec } from "../storage/index.js";
import { readPlaceKey, type RangeMap } from "../streams/index.js";
import type { KnownId } from "./inbox-message.js";
import { ID_BYTES } from "./known-ids.js";
import { InStreamRebuilder, type IdEvidence } from "./rebuild-stream.js";
import { INBOX_TABLES } from "./tables.js";

/** What this station has received. A stream whose own record is lost goes whole, as if the store had been wiped. */
export function* rebuildInbox(rebuild: RebuildContext): Work {
  const evidenceByStream = yield* readEvidence(rebuild);
  const lostListeners = new Set(rebuild.losses.listeners);
  const arrived = new Map<string, RangeMap<"kept">>();
  const foundIds = new Map<string, KnownId>();
  for (const [key, record] of rebuild.scan(INBOX_TABLES.inStreams)) {
    const { topic } = record;
    if (topic.kind === "event" && lostListeners.has(topic.listener)) continue;
    const stream = new InStreamRebuilder(rebuild, key, record, evidenceByStream.get(key), foundIds);
    yield* stream.run();
    yield;
    arrived.set(key, stream.arrived);
    if (topic.kind === "event") rebuild.put(INBOX_TABLES.listenerStreams, nameKey(topic.listener) + key, true);
  }
  const dropped = new Set<string>();
  for (const table of [INBOX_TABLES.inRanges, INBOX_TABLES.arrivals] as TableSpec[]) {
    for (const [key] of rebuild.scan(table)) {
      yield;
      const { stream } = readPlaceKey(key);
      if (arrived.has(stream)) continue;
      dropped.add(stream);
      if (table === INBOX_TABLES.arrivals) rebuild.losses.received++;
    }
  }
  rebuild.losses.streams = dropped.size;
  // Peers take serials that start again for a lost state, and ask about all that they have not settled.
  if (dropped.size > 0) rebuild.counters.nextSerial = 0;
  yield* rebuildIds(rebuild, arrived, foundIds);
}

/** Whether the memory of a received message may have been lost, so that a repeat of it would not be known. */
export const mayHaveLostIds = (rebuild: RebuildContext): boolean =>
  [INBOX_TABLES.ids, INBOX_TABLES.pastIds, INBOX_TABLES.forgotten].some((table) => rebuild.mayLack(table));

function* readEvidence(rebuild: RebuildContext): Work<Map<string, IdEvidence>> {
  const evidenceByStream = new Map<string, IdEvidence>();
  for (const [, { stream, seq, verdict, revision }] of rebuild.scan(INBOX_TABLES.ids)) {
    const evidence = evidenceByStream.get(stream) ?? { last: 0, passes: new Map<number, number>() };
    evidenceByStream.set(stream, evidence);
    evidence.last = Math.max(evidence.last, seq);
    if (verdict === "pass") evidence.passes.set(seq, revision ?? 0);
    yield;
  }
  return evidenceByStream;
}

function* rebuildIds(
  rebuild: RebuildContext,
  arrived: Map<string, RangeMap<"kept">>,
  found: Map<string, KnownId>,
): Work {
  const { counters } = rebuild;
  const turns = new Map<number, string>();
  for (const [key, id] of rebuild.scan(INBOX_TABLES.idLog)) turns.set(numberOf(key), id);
  const put = (id: string, known: KnownId): void => {
    rebuild.put(INBOX_TABLES.ids, id, known);
    counters.usedBytes += ID_BYTES;
    if (known.turn !== undefined) turns.set(known.turn, id);
  };
  for (const [id, known] of rebuild.scan(INBOX_TABLES.ids)) {
    const isKept = known.verdict !== undefined || arrived.get(known.stream)?.at(known.seq) !== undefined;
    yield put(id, isKept ? known : { ...known, verdict: "none", seen: true });
  }
  for (const [id, known] of found) yield put(id, known);
  for (const turn of turns.keys()) rebuild.raise("nextSettledId", turn + 1);
  counters.oldestSettledId = [...turns.keys()].reduce((a, b) => Math.min(a, b), counters.nextSettledId);
  // Every turn needs a record, though its id is gone.
  for (let turn = counters.oldestSettledId; turn < counters.nextSettledId; turn++)
    yield rebuild.put(INBOX_TABLES.idLog, keyOf(turn), turns.get(turn) ?? "");
}
