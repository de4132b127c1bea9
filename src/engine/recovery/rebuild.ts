import type { Losses } from "../../../protocol/api/types.js";
import type { Work } from "../base/index.js";
import { mayHaveLostIds } from "../inbox/index.js";
import { OUTBOX_TABLES } from "../outbox/index.js";
import {
  Bundler,
  COUNTERS,
  mayLack,
  readCounters,
  RebuildContext,
  Unbundled,
  type DamagedStore,
  type NewStore,
} from "../storage/index.js";
import { STORED_MODULES, TABLES } from "./tables.js";

export interface RebuildOptions {
  station: number;
  wallMs: number;
}

/** Fills a new store that the engine can run on, from what can be read of a damaged one. */
export function* rebuildStore(damaged: DamagedStore, store: NewStore, options: RebuildOptions): Work<Losses> {
  const bundler = new Bundler(store, TABLES);
  const losses = yield* rebuildRecords(damaged, (key, value) => bundler.put(key, value), options);
  bundler.finish();
  return losses;
}

/** Whether the count of losses may be too low, because no record names some lost messages any more. */
export const mayHaveUncountedLosses = (damaged: DamagedStore): boolean =>
  [OUTBOX_TABLES.messages, OUTBOX_TABLES.owners].every(({ prefix }) => mayLack(damaged, prefix));

/**
 * Writes each record under its own key, outside its bundle. Indexes and counters are worked out again from the records
 * that are kept. An undamaged store comes out unchanged, which is how `audit` checks one.
 */
export function* rebuildRecords(
  damaged: DamagedStore,
  write: (key: string, value: Uint8Array) => void,
  { station, wallMs }: RebuildOptions,
): Work<Losses> {
  const stored = damaged.get(COUNTERS.prefix);
  const counters = { ...readCounters(stored), unsettledMessages: 0, usedBytes: 0, evictableBytes: 0 };
  const rebuild = new RebuildContext(new Unbundled(damaged, TABLES), write, counters, station, wallMs);
  for (const table of TABLES.filter((each) => each.rebuild === "copy"))
    for (const [key, bytes] of damaged.scan(table.prefix)) yield write(key, bytes);
  for (const module of STORED_MODULES) yield* module.rebuild?.(rebuild) ?? [];
  if (mayHaveLostIds(rebuild)) counters.idsLostAtMs = counters.poweredMs;
  if (TABLES.some((table) => rebuild.mayLack(table))) delete counters.swept;
  if (stored || damaged.gaps.length > 0) rebuild.put(COUNTERS, "", counters);
  return rebuild.losses;
}
