import { isDeepStrictEqual } from "node:util";
import type { Work } from "../base/index.js";
import { decodeRecord, OLD_STREAM_ROOM, Unbundled, type DamagedStore } from "../storage/index.js";
import { rebuildRecords } from "./rebuild.js";
import { NAMED_TABLES, TABLES } from "./tables.js";

/** Returns the names of the tables that a rebuild would change, because they disagree with the others. */
export function* audit(store: DamagedStore, station: number): Work<string[]> {
  const records = new Unbundled(store, TABLES);
  const results = new Map(
    NAMED_TABLES.map(([name, table]) => [table.prefix, { name, table, count: 0, differs: false }]),
  );
  const compare = (key: string, value: Uint8Array): void => {
    const result = results.get(key[0]!)!;
    const stored = records.get(key);
    result.count++;
    if (stored && Buffer.compare(stored, value) === 0) return;
    result.differs ||=
      !stored || !isDeepStrictEqual(decodeRecord(result.table, stored), decodeRecord(result.table, value));
  };
  yield* rebuildRecords(store, compare, { station, wallMs: 0 });
  results.delete(OLD_STREAM_ROOM.prefix);
  for (const prefix of results.keys()) {
    for (const [key] of records.scan(prefix)) {
      results.get(key[0]!)!.count--;
      yield;
    }
  }
  return [...results.values()].filter(({ count, differs }) => differs || count !== 0).map(({ name }) => name);
}
