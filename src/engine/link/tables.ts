import type { Work } from "../base/index.js";
import { COUNTERS, defineTable, storedAs, type RebuildContext } from "../storage/index.js";

/** Airtime that was used, with the powered time at which it was over. Time without power does not count as rest. */
export type AirtimeUse = { untilMs: number; usedMs: number };

/** `reserveMs` is airtime that may have been used at any time since the ledger was stored. */
export type Ledger = { reserveMs: number; uses: AirtimeUse[] };

/** A stored ledger is a list of uses. A reserve is a first use that never ends. */
const LEDGER = storedAs<Ledger, AirtimeUse[]>(
  ({ reserveMs, uses }) => (reserveMs > 0 ? [{ untilMs: Infinity, usedMs: reserveMs }, ...uses] : uses),
  (uses) =>
    uses[0]?.untilMs === Infinity ? { reserveMs: uses[0].usedMs, uses: uses.slice(1) } : { reserveMs: 0, uses },
);

export const LINK_TABLES = {
  /** Each radio's use of its duty cycle. */
  airtime: defineTable<Ledger>({ prefix: "a", rebuild: "module", layout: LEDGER }),
  /** The slices of unfinished parcels. */
  slices: defineTable<Uint8Array>({ prefix: "s", rebuild: "copy", needsBoxKeys: true }),
};

/** Moves a ledger to another clock. If the time on its own clock is lost, its latest airtime counts as just used. */
export function onClock(ledger: Ledger, poweredMs: number, ownPoweredMs = ledger.uses.at(-1)?.untilMs ?? 0): Ledger {
  const uses = ledger.uses.map(({ untilMs, usedMs }) => ({ untilMs: untilMs + (poweredMs - ownPoweredMs), usedMs }));
  return { ...ledger, uses };
}

export function* rebuildAirtime(rebuild: RebuildContext): Work {
  const { airtime } = LINK_TABLES;
  for (const [key, ledger] of rebuild.scan(airtime))
    yield rebuild.put(airtime, key, rebuild.has(COUNTERS, "") ? ledger : onClock(ledger, rebuild.counters.poweredMs));
}
