import type { Work } from "../base/index.js";
import { COUNTERS, defineTable, type RebuildContext } from "../storage/index.js";

/** Airtime used, by the powered time at which it was over. Time without power does not count as rest. */
export type Ledger = { untilMs: number; usedMs: number }[];

export const LINK_TABLES = {
  /** Each radio's use of its duty cycle. */
  airtime: defineTable<Ledger>({ prefix: "a", rebuild: "module" }),
  /** The slices of unfinished parcels. */
  slices: defineTable<Uint8Array>({ prefix: "s", rebuild: "copy", needsBoxKeys: true }),
};

/** Moves a ledger to another clock. If the time on its own clock is lost, its latest airtime counts as just used. */
export function onClock(ledger: Ledger, poweredMs: number, ownPoweredMs = ledger.at(-1)?.untilMs ?? 0): Ledger {
  return ledger.map(({ untilMs, usedMs }) => ({ untilMs: untilMs + (poweredMs - ownPoweredMs), usedMs }));
}

export function* rebuildAirtime(rebuild: RebuildContext): Work {
  const { airtime } = LINK_TABLES;
  for (const [key, ledger] of rebuild.scan(airtime))
    yield rebuild.put(airtime, key, rebuild.has(COUNTERS, "") ? ledger : onClock(ledger, rebuild.counters.poweredMs));
}
