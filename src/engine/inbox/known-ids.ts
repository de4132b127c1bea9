import type { Work } from "../base/index.js";
import { footprint, numberOf, type NumberedTable, type Storage } from "../storage/index.js";
import { ID_SCOPE_LENGTH, idInScope, idKey, scopeOf, type MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import type { KnownId } from "./inbox-message.js";
import { PastIds } from "./past-ids.js";
import { INBOX_TABLES } from "./tables.js";

export const ID_BYTES = footprint(140);
const MAX_SETTLED_KEPT = 65_536;
const TURNS_A_STEP = 8192;
/** An age leaves out the time that its sender was off, so it is doubted for this long after ids were lost. */
const AGE_DOUBT_MS = 24 * 3_600_000;
/** Each hop rounds an age down to whole seconds. */
const AGE_ROUNDING_MS = 10_000;

/**
 * Received messages by id. The latest that were settled keep their place, older ones only their verdict (`PastIds`),
 * and the oldest only a bound (`Forgotten`).
 */
export class KnownIds {
  private readonly table: NumberedTable<KnownId>;
  private readonly turns: NumberedTable<string>;
  private readonly past: PastIds;
  /** By sender, the highest number that has come in this run. */
  private readonly latest = new Map<number, number>();
  /** By sender, when its first message came in this run, in powered time. It has had power since. */
  private readonly firstAtMs = new Map<number, number>();

  constructor(
    private readonly storage: Storage,
    private readonly forgotten: Forgotten,
  ) {
    this.table = storage.openNumbered(INBOX_TABLES.ids);
    this.turns = storage.openNumbered(INBOX_TABLES.idLog);
    this.past = new PastIds(storage, forgotten);
  }

  get(id: MessageId): KnownId | undefined {
    return this.table.get(id.number, scopeOf(id)) ?? this.past.get(id);
  }

  /** Whether a message that is not known may have been, before its record was evicted or the store was damaged. */
  mayHaveLost(id: MessageId, bornAtMs: number, mayComeAgain: boolean): boolean {
    const { counters } = this.storage;
    const { poweredMs } = this.storage.timers;
    const isInDoubt = bornAtMs < (counters.idsLostAtMs ?? -Infinity) + AGE_DOUBT_MS;
    // A frame that is replayed keeps its age, but not its place among the sender's numbers.
    const mayBeOlder =
      mayComeAgain ||
      bornAtMs < (this.firstAtMs.get(id.station) ?? poweredMs) + AGE_ROUNDING_MS ||
      id.number < (this.latest.get(id.station) ?? 0);
    return (isInDoubt && mayBeOlder) || this.forgotten.covers(id);
  }

  latestFrom(station: number): number | undefined {
    return this.latest.get(station);
  }

  arrived({ station, number }: MessageId): void {
    if (!this.firstAtMs.has(station)) this.firstAtMs.set(station, this.storage.timers.poweredMs);
    if (number > (this.latest.get(station) ?? -1)) this.latest.set(station, number);
  }

  put(id: MessageId, known: KnownId): void {
    const scope = scopeOf(id);
    if (!this.table.get(id.number, scope)) this.storage.counters.usedBytes += ID_BYTES;
    this.table.put(id.number, known, scope);
  }

  settle(id: MessageId, known: KnownId): void {
    const turn = this.storage.counters.nextSettledId++;
    this.put(id, { ...known, turn });
    this.turns.put(turn, idKey(id));
  }

  trim(): void {
    const { counters, timers, budget } = this.storage;
    const kept = Math.min(Math.floor(budget.maxBytes / 16 / ID_BYTES), MAX_SETTLED_KEPT);
    for (let left = TURNS_A_STEP; left > 0 && counters.nextSettledId - counters.oldestSettledId > kept; left--) {
      this.endTurn(counters.oldestSettledId++);
      if (left === 1) timers.wakeNow();
    }
    this.past.trim();
  }

  /** Format 2 kept retained ids with no turn, and a recovery leaves some so. */
  *queueAll(): Work {
    for (let last = { scope: "0".repeat(ID_SCOPE_LENGTH), number: -1 }; ; yield) {
      const [next] = this.table.after(last.number, last.scope);
      if (!next) break;
      const { scope, number, value } = (last = next);
      if (value.verdict && value.turn === undefined) this.moveToPast(scope, number, value);
    }
    yield* this.past.queueAll();
  }

  private endTurn(turn: number): void {
    const key = this.turns.need(turn);
    this.turns.delete(turn);
    // A recovery leaves an empty key where it lost the id.
    if (key === "") return;
    const scope = key.slice(0, ID_SCOPE_LENGTH);
    const number = numberOf(key.slice(scope.length));
    const known = this.table.get(number, scope);
    if (known?.turn === turn) this.moveToPast(scope, number, known);
  }

  private moveToPast(scope: string, number: number, known: KnownId): void {
    this.past.add(idInScope(scope, number), known);
    this.table.delete(number, scope);
    this.storage.counters.usedBytes -= ID_BYTES;
  }
}
