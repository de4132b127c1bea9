import { BundledTable } from "../bundled-table.js";
import type { Context } from "../context.js";
import { keyOf, numberOf } from "../tables.js";
import type { KnownId } from "./arrival.js";
import { BUNDLINGS } from "./bundlings.js";
import { ID_SCOPE_LENGTH, scopeOf, type MessageId } from "./ids.js";
import { footprint } from "./space.js";

export const ID_BYTES = footprint(140);
const MOST_SETTLED_KEPT = 65_536;
/** An age leaves out the time that its sender was off, which for a message that comes again may have been long. */
const AGE_DOUBT_MS = 24 * 3_600_000;

export const keyFor = (id: MessageId): string => scopeOf(id) + keyOf(id.number);

/**
 * Received messages by id. Settled ones are kept for a while, so that a verdict can be repeated. One that passed
 * and may come again at another place is kept for good, so that it is not handed over twice.
 */
export class KnownIds {
  private readonly table: BundledTable<KnownId>;
  private readonly turns: BundledTable<string>;

  constructor(
    private readonly context: Context,
    private readonly maxStoreBytes: () => number,
  ) {
    this.table = new BundledTable(context.tables, BUNDLINGS.ids);
    this.turns = new BundledTable(context.tables, BUNDLINGS.idLog);
  }

  get(id: MessageId): KnownId | undefined {
    return this.table.get(id.number, scopeOf(id));
  }

  /** Whether a message that is not known may have been, before the store was damaged. */
  mayHaveLost(bornAtMs: number, mayComeAgain: boolean): boolean {
    return bornAtMs < (this.context.counters.idsLostAtMs ?? -Infinity) + (mayComeAgain ? AGE_DOUBT_MS : 0);
  }

  put(id: MessageId, known: KnownId): void {
    if (!this.get(id)) this.context.counters.usedBytes += ID_BYTES;
    this.table.put(id.number, known, scopeOf(id));
  }

  settle(id: MessageId, known: KnownId, forGood: boolean): void {
    const { counters } = this.context;
    if (forGood) return this.put(id, known);
    const turn = counters.nextSettledId++;
    this.put(id, { ...known, turn });
    this.turns.put(turn, keyFor(id));
    const kept = Math.min(Math.floor(this.maxStoreBytes() / 16 / ID_BYTES), MOST_SETTLED_KEPT);
    // Two at a time catches up after the store's limit was lowered.
    for (let left = 2; left > 0 && counters.nextSettledId - counters.oldestSettledId > kept; left--)
      this.forget(counters.oldestSettledId++);
  }

  private forget(turn: number): void {
    const key = this.turns.need(turn);
    this.turns.delete(turn);
    // A recovery leaves an empty key where it lost the id.
    if (key === "") return;
    const scope = key.slice(0, ID_SCOPE_LENGTH);
    const number = numberOf(key.slice(scope.length));
    if (this.table.get(number, scope)?.turn !== turn) return;
    this.table.delete(number, scope);
    this.context.counters.usedBytes -= ID_BYTES;
  }
}
