import type { Dialect } from "../database.js";
import type { Capture } from "./captures.js";
import type { RowNote } from "./notes.js";
import type { Cells, Table, Tables } from "./table.js";
import type { Part } from "./writer.js";

/** One database's steps for capturing its tables. */
export interface Source extends Tables {
  readonly dialect: Dialect;
  /** Whether anything was ever captured or copied here. */
  hasCaptures(): Promise<boolean>;
  /** Until the transaction ends, keeps other stations' commands from wilco_captures, and the application from writing to these tables. */
  lock(names: string[]): Promise<void>;
  /** Why a table that has a key cannot be captured, if it cannot. */
  objection(table: Table): Promise<string | undefined>;
  parts(table: Table): Promise<Part[]>;
  parents(table: Table): Promise<string[]>;
  /** SQL that names each column on which a unique index depends, apart from the key's. It may name more. */
  uniqueSql(table: Table): Promise<string>;
  addTriggers(capture: Capture): Promise<void>;
  dropTriggers(capture: Capture): Promise<void>;
  /** Changes with the table's columns, its unique indexes and the capture's triggers. */
  signature(capture: Capture): Promise<string>;
  /** Whether `takeMissed` has anything to look at, for any table. */
  mayHaveMissed(): boolean;
  /** Notes for the writes since the last call whose triggers were skipped. Call it in a transaction. */
  takeMissed(capture: Capture): Promise<RowNote[]>;
  /** Reads a row or a key that a trigger noted. */
  cellsOf(text: string): Cells;
}
