import assert from "node:assert";
import type { Timers } from "../base/index.js";
import type { Budget } from "./budget.js";
import { COUNTERS, type Counters } from "./counters.js";
import { NumberedTable } from "./numbered-table.js";
import { Refusals } from "./refusals.js";
import type { Tx } from "./store.js";
import { encodeRecord, type TableSpec } from "./table-spec.js";
import { Table, type Transaction } from "./table.js";

/** The engine's side of the store: it opens tables on the present step's transaction, and writes them at its end. */
export class Storage {
  readonly refusals: Refusals;
  readonly transaction: Transaction;
  private readonly tables: Pick<Table<unknown>, "write" | "endStep">[] = [];
  private saved: Counters;

  /** `specs` are the tables that recovery knows. Any other table would be lost in a rebuild. */
  constructor(
    tx: Tx,
    private readonly specs: readonly TableSpec[],
    readonly timers: Timers,
    readonly counters: Counters,
    readonly budget: Budget,
  ) {
    this.transaction = { tx, isWritten: false };
    this.refusals = new Refusals(timers);
    this.saved = { ...counters };
  }

  open<Value>(spec: TableSpec<Value>): Table<Value> {
    return this.register(spec, new Table(this.transaction, spec));
  }

  openNumbered<Value>(spec: TableSpec<Value>): NumberedTable<Value> {
    return this.register(spec, new NumberedTable(this.transaction, spec));
  }

  begin(tx: Tx): void {
    Object.assign(this.transaction, { tx, isWritten: false });
  }

  /** Saves the powered time at this interval, even if nothing else is written. A call lasts for one step. */
  saveTimeEvery(everyMs: number): void {
    const { timers } = this;
    const dueMs = this.saved.poweredMs + everyMs;
    if (timers.poweredMs < dueMs) return timers.wakeAtPowered(dueMs);
    this.counters.poweredMs = timers.poweredMs;
    timers.wakeAt(timers.nowMs + everyMs);
  }

  /** Writes all that the step has changed. */
  write(): void {
    const { counters, transaction } = this;
    for (const table of this.tables) {
      table.write();
      table.endStep();
    }
    // A change of `swept` alone is not worth a write, since every new store makes it.
    const isChanged = (name: string): boolean =>
      name !== "swept" && counters[name as keyof Counters] !== this.saved[name as keyof Counters];
    if (!transaction.isWritten && !Object.keys(counters).some(isChanged)) return;
    // The powered time is saved with every write, so no stored time is ever ahead of it.
    counters.poweredMs = this.timers.poweredMs;
    this.saved = { ...counters };
    transaction.tx.put(COUNTERS.prefix, encodeRecord(COUNTERS, counters));
  }

  /** Has the table written at the end of each step. */
  register<Opened extends Storage["tables"][number]>(spec: TableSpec, table: Opened): Opened {
    assert(this.specs.includes(spec), `table ${spec.prefix} is missing from recovery/tables.ts`);
    this.tables.push(table);
    return table;
  }
}
