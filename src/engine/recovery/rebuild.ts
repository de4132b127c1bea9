import type { Losses } from "../../../protocol/api/types.js";
import { FRESH, type Counters } from "../base/index.js";
import { rebuildReceived } from "../inbox/index.js";
import type { Ledger } from "../link/index.js";
import type { Resident } from "../listeners/index.js";
import { Sent } from "../outbox/index.js";
import {
  codec,
  keyOf,
  numberOf,
  PREFIXES,
  RebuildContext,
  Unbundled,
  type DamagedStore,
  type TableName,
  type Work,
} from "../storage/index.js";
import { parseId } from "../streams/index.js";

/** Tables whose records each stand alone. */
const PLAIN: TableName[] = ["peers", "locations", "sourceLanes", "fill", "reconciled", "formerNames", "slices"];

/**
 * Writes a store that the engine can run on, from what remains of one. Indexes and counters are worked out again
 * from the records that are kept. A store that is whole comes out as it went in, but with each record alone, which is
 * how one is checked.
 */
export function* rebuild(
  remains: DamagedStore,
  write: (key: string, value: Uint8Array) => void,
  { station, wallMs }: { station: number; wallMs: number },
): Work<Losses> {
  const bytes = remains.get(PREFIXES.counters);
  const stored = bytes && (codec.decode(bytes) as Counters);
  const counters = { ...FRESH, ...stored, unsettledMessages: 0, usedBytes: 0, evictableBytes: 0 };
  const site = new RebuildContext(new Unbundled(remains), write, counters);
  // Without the counters changes may be numbered again, so no old cursor can be trusted.
  for (const table of stored ? [...PLAIN, "pastRuns" as const] : PLAIN)
    for (const [key, , value] of site.scan(table)) yield site.keep(table, key, value);
  yield* new Sent(site, station, wallMs).rebuild();
  yield* rebuildReceived(site, rebuildResidents(site));
  yield* rebuildParcels(site);
  for (const [link, ledger] of site.scan<Ledger>("airtime")) {
    // With the clock lost, the airtime counts as just used.
    const aheadMs = stored ? 0 : (ledger.at(-1)?.untilMs ?? 0) - site.counters.poweredMs;
    site.put("airtime", link, shifted(ledger, -aheadMs));
  }
  if (site.mayLack("ids")) site.counters.idsLostAtMs = site.counters.poweredMs;
  if (stored || remains.gaps.length > 0) site.put("counters", "", site.counters);
  return site.losses;
}

export const shifted = (ledger: Ledger, byMs: number): Ledger =>
  ledger.map(({ untilMs, usedMs }) => ({ untilMs: untilMs + byMs, usedMs }));

/** Returns whether a listener has been lost. It must then register again, as after a wipe. */
function rebuildResidents(site: RebuildContext): (listener: string) => boolean {
  const kept = new Set<string>();
  const gone = new Set<string>();
  for (const [key, resident] of site.scan<Resident>("residents")) {
    if (!site.bytes("locations", key) && site.mayLack("locations", key)) {
      gone.add(key);
      site.losses.listeners.push(decodeURIComponent(key));
      continue;
    }
    const handOff = resident.stage === "left" ? keyOf(parseId(resident.handOff!)!.number) : undefined;
    if (handOff && !site.bytes("messages", handOff) && site.mayLack("messages", handOff)) resident.stage = "stranded";
    site.put("residents", key, resident);
    kept.add(key);
  }
  return (listener) => {
    const key = encodeURIComponent(listener);
    if (!kept.has(key) && !gone.has(key) && site.mayLack("residents", key)) {
      gone.add(key);
      site.losses.listeners.push(listener);
    }
    return gone.has(key);
  };
}

/** The sender of a parcel that is lost asks after it, and sends it again. */
function* rebuildParcels(site: RebuildContext): Work {
  for (const [key, { takenAtMs }, record] of site.scan<{ takenAtMs: number }>("parcels")) {
    const contents = site.bytes("parcelBytes", key);
    site.reach("nextParcel", numberOf(key) + 1);
    site.reach("poweredMs", takenAtMs);
    if (contents) {
      site.keep("parcels", key, record);
      site.keep("parcelBytes", key, contents);
    } else site.losses.parcels++;
    yield;
  }
  for (const [key] of site.scan("parcelBytes")) yield void (site.bytes("parcels", key) ?? site.losses.parcels++);
}
