import { readEventTopic } from "../../../protocol/event-records.js";
import { keyOf, numberOf, PREFIXES, QUEUES, type RebuildContext, type TableName, type Work } from "../storage/index.js";
import { STREAM_KEY_LENGTH, type RangeMap } from "../streams/index.js";
import type { InStream } from "./in-streams.js";
import type { KnownId } from "./inbox-message.js";
import { ID_BYTES } from "./known-ids.js";
import { listenerKey } from "./listener-streams.js";
import { ReceivedStream, type Witness } from "./rebuild-stream.js";

/** What this station has received. A stream whose own record is lost goes whole, as if the store had been wiped. */
export function* rebuildReceived(site: RebuildContext, isGone: (listener: string) => boolean): Work {
  const witnesses = yield* readWitnesses(site);
  const arrived = new Map<string, RangeMap<"kept">>();
  const foundIds = new Map<string, KnownId>();
  for (const [key, record] of site.scan<InStream["record"]>("inStreams")) {
    const listener = readEventTopic(record.topic)?.listener;
    if (listener !== undefined && isGone(listener)) continue;
    const stream = new ReceivedStream(site, key, record, witnesses.get(key), foundIds);
    yield* stream.rebuild();
    yield;
    arrived.set(key, stream.arrived);
    if (listener !== undefined) site.put("listenerStreams", listenerKey(listener) + key, true);
  }
  const dropped = new Set<string>();
  for (const table of ["inRanges", "arrivals"] as const) {
    for (const [key] of site.scan(table)) {
      yield;
      if (arrived.has(key.slice(0, STREAM_KEY_LENGTH))) continue;
      dropped.add(key.slice(0, STREAM_KEY_LENGTH));
      if (table === "arrivals") site.losses.received++;
    }
  }
  site.losses.streams = dropped.size;
  // Peers take serials that start again for a lost state, and ask about all that they have not settled.
  if (dropped.size > 0) site.counters.nextSerial = 0;
  yield* rebuildIds(site, arrived, foundIds);
  for (const table of ["pastIds", "forgotten"] as const) {
    for (const [key, , bytes] of site.scan(table)) yield site.keep(table, key, bytes);
    if (site.mayLack(table)) site.counters.idsLostAtMs = site.counters.poweredMs;
  }
  yield* keepEvictionQueues(site);
}

/** After damage the engine's sweep adds what the queues lack. They skip a key whose record is gone. */
function* keepEvictionQueues(site: RebuildContext): Work {
  if (Object.keys(PREFIXES).some((table) => site.mayLack(table as TableName))) delete site.counters.swept;
  if (site.mayLack("evictionQueues")) return;
  for (const [key, , bytes] of site.scan("evictionQueues")) yield site.keep("evictionQueues", key, bytes);
  for (const { prefix, charged } of Object.values(QUEUES))
    if (charged) site.counters.usedBytes += site.get<number>("evictionQueues", prefix) ?? 0;
}

function* readWitnesses(site: RebuildContext): Work<Map<string, Witness>> {
  const witnesses = new Map<string, Witness>();
  for (const [, { stream, seq, verdict, revision }] of site.scan<KnownId>("ids")) {
    const witness = witnesses.get(stream) ?? { last: 0, passes: new Map<number, number>() };
    witnesses.set(stream, witness);
    witness.last = Math.max(witness.last, seq);
    if (verdict === "pass") witness.passes.set(seq, revision ?? 0);
    yield;
  }
  return witnesses;
}

function* rebuildIds(site: RebuildContext, arrived: Map<string, RangeMap<"kept">>, found: Map<string, KnownId>): Work {
  const { counters } = site;
  const turns = new Map<number, string>();
  for (const [key, id] of site.scan<string>("idLog")) turns.set(numberOf(key), id);
  const put = (id: string, known: KnownId): void => {
    site.put("ids", id, known);
    counters.usedBytes += ID_BYTES;
    if (known.turn !== undefined) turns.set(known.turn, id);
  };
  for (const [id, known] of site.scan<KnownId>("ids")) {
    const isKept = known.verdict !== undefined || arrived.get(known.stream)?.at(known.seq) !== undefined;
    yield put(id, isKept ? known : { ...known, verdict: "none", seen: true });
  }
  for (const [id, known] of found) yield put(id, known);
  for (const turn of turns.keys()) site.reach("nextSettledId", turn + 1);
  counters.oldestSettledId = [...turns.keys()].reduce((a, b) => Math.min(a, b), counters.nextSettledId);
  // Every turn needs a record, though its id is gone.
  for (let turn = counters.oldestSettledId; turn < counters.nextSettledId; turn++)
    yield site.put("idLog", keyOf(turn), turns.get(turn) ?? "");
}
