import type { Context } from "../base/index.js";
import { BUNDLINGS } from "../outbox/index.js";
import { BundledTable, footprint, keyOf, numberOf } from "../storage/index.js";
import { ID_SCOPE_LENGTH, idInScope, scopeOf, type MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import type { KnownId } from "./inbox-message.js";
import { PastIds } from "./past-ids.js";

export const ID_BYTES = footprint(140);
const MAX_SETTLED_KEPT = 65_536;
const TURNS_A_STEP = 8192;
/** An age leaves out the time that its sender was off, so it is doubted for this long after ids were lost. */
const AGE_DOUBT_MS = 24 * 3_600_000;
/** Each hop rounds an age down to whole seconds. */
const AGE_ROUNDING_MS = 10_000;

export const keyFor = (id: MessageId): string => scopeOf(id) + keyOf(id.number);

/**
 * Received messages by id. The latest that were settled keep their place, older ones only their verdict (`PastIds`),
 * and the oldest only a bound (`Forgotten`).
 */
export class KnownIds {
  private readonly table: BundledTable<KnownId>;
  private readonly turns: BundledTable<string>;
  private readonly past: PastIds;
  /** By sender, the highest number that has come in this run. */
  private readonly latest = new Map<number, number>();
  /** By sender, when its first message came in this run, in powered time. It has had power since. */
  private readonly firstAtMs = new Map<number, number>();

  constructor(
    private readonly context: Context,
    private readonly forgotten: Forgotten,
  ) {
    this.table = new BundledTable(context.tables, BUNDLINGS.ids);
    this.turns = new BundledTable(context.tables, BUNDLINGS.idLog);
    this.past = new PastIds(context, forgotten);
  }

  get(id: MessageId): KnownId | undefined {
    return this.table.get(id.number, scopeOf(id)) ?? this.past.get(id);
  }

  /** Whether a message that is not known may have been, before its record was evicted or the store was damaged. */
  mayHaveLost(id: MessageId, bornAtMs: number, mayComeAgain: boolean): boolean {
    const { counters, poweredMs } = this.context;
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
    if (!this.firstAtMs.has(station)) this.firstAtMs.set(station, this.context.poweredMs);
    if (number > (this.latest.get(station) ?? -1)) this.latest.set(station, number);
  }

  put(id: MessageId, known: KnownId): void {
    const scope = scopeOf(id);
    if (!this.table.get(id.number, scope)) this.context.counters.usedBytes += ID_BYTES;
    this.table.put(id.number, known, scope);
  }

  settle(id: MessageId, known: KnownId): void {
    const turn = this.context.counters.nextSettledId++;
    this.put(id, { ...known, turn });
    this.turns.put(turn, keyFor(id));
  }

  trim(storeBytes: number): void {
    const { counters, nowMs } = this.context;
    const kept = Math.min(Math.floor(storeBytes / 16 / ID_BYTES), MAX_SETTLED_KEPT);
    for (let left = TURNS_A_STEP; left > 0 && counters.nextSettledId - counters.oldestSettledId > kept; left--) {
      this.endTurn(counters.oldestSettledId++);
      if (left === 1) this.context.wake(nowMs);
    }
    this.past.trim(storeBytes);
  }

  /** Format 2 kept retained ids with no turn, and a recovery leaves some so. */
  *queueAll(): Generator<void> {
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
    this.context.counters.usedBytes -= ID_BYTES;
  }
}
