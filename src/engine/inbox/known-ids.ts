import { decodeTopic, type Topic } from "../../../protocol/topic.js";
import type { Work } from "../base/index.js";
import { footprint, numberOf, type NumberedTable, type Storage } from "../storage/index.js";
import { ID_SCOPE_LENGTH, idInScope, idKey, scopeOf, type MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import type { InStreams } from "./in-streams.js";
import type { KnownId } from "./inbox-message.js";
import { PastIds } from "./past-ids.js";
import { INBOX_TABLES } from "./tables.js";

export const ID_BYTES = footprint(140);
const MAX_SETTLED = 65_536;
const IDS_A_STEP = 8192;
/** An age leaves out the time that its sender was off, so a message may be this much older than it says. */
const AGE_MARGIN_MS = 24 * 3_600_000;
/** Each hop rounds an age down to whole seconds. */
const AGE_ROUNDING_MS = 10_000;

/** What is still known of a message that came here. */
export interface Arrival {
  from: number;
  topic?: Topic;
  precedence?: number;
}

/**
 * Received messages by id. The ids that were settled last keep their place, older ids only their verdict (`PastIds`),
 * and the oldest only a bound (`Forgotten`).
 */
export class KnownIds {
  private readonly table: NumberedTable<KnownId>;
  private readonly log: NumberedTable<string>;
  private readonly past: PastIds;
  /** By sender, the highest number that has come in this run. */
  readonly latest = new Map<number, number>();
  /** By sender, the powered time of its first message in this run. The sender has had power since then. */
  private readonly firstAtMs = new Map<number, number>();

  constructor(
    private readonly storage: Storage,
    private readonly forgotten: Forgotten,
    private readonly streams: InStreams,
  ) {
    this.table = storage.openNumbered(INBOX_TABLES.ids);
    this.log = storage.openNumbered(INBOX_TABLES.idLog);
    this.past = new PastIds(storage, forgotten);
  }

  get(id: MessageId): KnownId | undefined {
    return this.table.get(id.number, scopeOf(id)) ?? this.past.get(id);
  }

  /** Undefined if the message has never come. One that is older than all that is remembered may have. */
  arrival(id: MessageId): Arrival | undefined {
    const known = this.get(id);
    if (!known) return this.forgotten.covers(id) ? { from: id.station } : undefined;
    const record = known.stream ? this.streams.load(known.stream)?.record : undefined;
    if (record) return { from: id.station, topic: record.topic, precedence: record.precedence };
    const encoded = this.past.topicOf(id);
    return { from: id.station, topic: encoded === undefined ? undefined : decodeTopic(encoded) };
  }

  /** Whether an unknown message may have had a record, which was then evicted or lost to damage. */
  mayHaveLost(id: MessageId, bornAtMs: number, mayComeAgain: boolean): boolean {
    const { counters } = this.storage;
    const { poweredMs } = this.storage.timers;
    const mayPredateLoss = bornAtMs < (counters.idsLostAtMs ?? -Infinity) + AGE_MARGIN_MS;
    // A replayed frame keeps its young age, but its number is lower than the sender's latest.
    const mayBeOlder =
      mayComeAgain ||
      bornAtMs < (this.firstAtMs.get(id.station) ?? poweredMs) + AGE_ROUNDING_MS ||
      id.number < (this.latest.get(id.station) ?? 0);
    return (mayPredateLoss && mayBeOlder) || this.forgotten.covers(id);
  }

  noteArrival({ station, number }: MessageId): void {
    if (!this.firstAtMs.has(station)) this.firstAtMs.set(station, this.storage.timers.poweredMs);
    if (number > (this.latest.get(station) ?? -1)) this.latest.set(station, number);
  }

  put(id: MessageId, known: KnownId): void {
    const scope = scopeOf(id);
    if (!this.table.get(id.number, scope)) this.storage.counters.usedBytes += ID_BYTES;
    this.table.put(id.number, known, scope);
  }

  settle(id: MessageId, { stream, seq, verdict, revision, seen }: KnownId): void {
    const logIndex = this.storage.counters.nextSettledId++;
    this.put(id, { stream, seq, verdict, revision, seen, logIndex });
    this.log.put(logIndex, idKey(id));
  }

  trim(): void {
    const { counters, timers, budget } = this.storage;
    const maxSettled = Math.min(Math.floor(budget.maxBytes / 16 / ID_BYTES), MAX_SETTLED);
    for (let left = IDS_A_STEP; left > 0 && counters.nextSettledId - counters.oldestSettledId > maxSettled; left--) {
      this.dropFromLog(counters.oldestSettledId++);
      if (left === 1) timers.wakeNow();
    }
    this.past.trim();
  }

  /** Moves settled ids that are not in the log to `PastIds`. Format 2 and recoveries leave such ids. */
  *queueAll(): Work {
    let [next] = this.table.after(-1, "0".repeat(ID_SCOPE_LENGTH));
    while (next) {
      const { scope, number, value } = next;
      if (value.verdict && value.logIndex === undefined) this.moveToPast(scope, number, value);
      yield;
      [next] = this.table.after(number, scope);
    }
    yield* this.past.table.queueAll();
  }

  private dropFromLog(logIndex: number): void {
    const key = this.log.need(logIndex);
    this.log.delete(logIndex);
    // A recovery leaves an empty key where it lost the id.
    if (key === "") return;
    const scope = key.slice(0, ID_SCOPE_LENGTH);
    const number = numberOf(key.slice(scope.length));
    const known = this.table.get(number, scope);
    if (known?.logIndex === logIndex) this.moveToPast(scope, number, known);
  }

  private moveToPast(scope: string, number: number, known: KnownId): void {
    this.past.add(idInScope(scope, number), known, this.streams.load(known.stream)?.record.topic.encoded);
    this.table.delete(number, scope);
    this.storage.counters.usedBytes -= ID_BYTES;
  }
}
