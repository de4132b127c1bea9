import assert from "node:assert";
import { takeAll, type Timers } from "../base/index.js";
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
  private readonly transaction: Transaction;
  private saved: Counters;

  /** `specs` are the tables that recovery knows. Any other table would be lost in a rebuild. */
  constructor(
    tx: Tx,
    private readonly specs: readonly TableSpec[],
    readonly timers: Timers,
    readonly counters: Counters,
    readonly budget: Budget,
  ) {
    this.transaction = { tx, isWritten: false, used: new Set() };
    this.refusals = new Refusals(timers);
    this.saved = { ...counters };
  }

  open<Value>(spec: TableSpec<Value>): Table<Value> {
    return new Table(this.transactionFor(spec), spec);
  }

  openNumbered<Value>(spec: TableSpec<Value>): NumberedTable<Value> {
    return new NumberedTable(this.transactionFor(spec), spec);
  }

  begin(tx: Tx): void {
    this.transaction.tx = tx;
    this.transaction.isWritten = false;
  }

  /** Saves the powered time at this interval, even if nothing else is written. A call lasts for one step. */
  saveTimeEvery(everyMs: number): void {
    const { timers } = this;
    const dueMs = this.saved.poweredMs + everyMs;
    if (timers.poweredMs < dueMs) return timers.wakeAtPowered(dueMs);
    this.counters.poweredMs = timers.poweredMs;
    timers.wakeAt(timers.nowMs + everyMs);
  }

  /** Writes all that the step has changed. Returns whether there was anything. */
  write(): boolean {
    const { counters, transaction } = this;
    for (const table of takeAll(transaction.used)) {
      table.write();
      table.endStep();
    }
    if (!transaction.isWritten && !this.hasNewCounters()) return false;
    // The powered time is saved with every write, so no stored time is ever ahead of it.
    counters.poweredMs = this.timers.poweredMs;
    this.saved = { ...counters };
    transaction.tx.put(COUNTERS.prefix, encodeRecord(COUNTERS, counters));
    return true;
  }

  /** The transaction on which a table is opened. */
  transactionFor(spec: TableSpec): Transaction {
    assert(this.specs.includes(spec), `table ${spec.prefix} is missing from recovery/tables.ts`);
    return this.transaction;
  }

  /** A change of `swept` alone is not worth a write, since every new store makes it. */
  private hasNewCounters(): boolean {
    const { counters, saved } = this;
    let name: keyof Counters;
    for (name in counters) if (counters[name] !== saved[name] && name !== "swept") return true;
    return false;
  }
}
