import { isDeepStrictEqual } from "node:util";
import { codec, PREFIXES, Unbundled, type DamagedStore, type Work } from "../storage/index.js";
import { rebuild } from "./rebuild.js";

/** The tables that disagree with the others: those that a rebuild would change. */
export function* audit(store: DamagedStore, station: number): Work<string[]> {
  const remains = new Unbundled(store);
  const written = new Map<string, number>();
  const differing = new Set<string>();
  const compare = (key: string, value: Uint8Array): void => {
    const prefix = key[0]!;
    const stored = remains.get(key);
    written.set(prefix, (written.get(prefix) ?? 0) + 1);
    if (stored && Buffer.compare(stored, value) === 0) return;
    if (!stored || !isDeepStrictEqual(codec.decode(stored), codec.decode(value))) differing.add(prefix);
  };
  yield* rebuild(store, compare, { station, wallMs: 0 });
  const tables: string[] = [];
  for (const [table, prefix] of Object.entries(PREFIXES)) {
    let count = 0;
    for (const records = remains.scan(prefix)[Symbol.iterator](); !records.next().done; count++) yield;
    if (differing.has(prefix) || count !== (written.get(prefix) ?? 0)) tables.push(table);
  }
  return tables;
}
