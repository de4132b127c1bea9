import type { Action } from "../base/index.js";
import { encodeRecord, keyOf, type NewStore } from "../storage/index.js";
import { JOURNAL_TABLES } from "./tables.js";

/** Leaves an action in a store that is being restored or recovered, for its next engine to record. */
export function storeAction(store: NewStore, action: Action): void {
  const table = JOURNAL_TABLES.journalActions;
  store.put(table.prefix + keyOf(Math.max(action.wallMs, 0)) + action.action, encodeRecord(table, action));
}
