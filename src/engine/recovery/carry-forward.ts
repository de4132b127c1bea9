import { parseFill } from "../../../protocol/fill.js";
import { FRESH, type Counters } from "../base/index.js";
import type { Ledger } from "../link/index.js";
import { codec, PREFIXES, RebuildContext, type DamagedStore } from "../storage/index.js";
import { shifted } from "./rebuild.js";

/**
 * Writes into a restored store what must not go back in time with it: the roster and keys, the airtime used,
 * routing's sequence number and powered time. Parcel serials do go back, since that is how peers notice.
 * Returns whether powered time was carried. Another clock's is not, since it could end a lifetime early.
 */
export function carryForward(
  present: DamagedStore,
  isSameClock: boolean,
  restored: (key: string) => Uint8Array | undefined,
  write: (key: string, value: Uint8Array) => void,
): boolean {
  const read = <Value,>(key: string): Value | undefined => {
    const bytes = restored(key);
    return bytes && (codec.decode(bytes) as Value);
  };
  const counters = { ...FRESH, ...read<Counters>(PREFIXES.counters) };
  const site = new RebuildContext(present, write, counters);
  const versionOf = (fill: string | undefined): number => (fill === undefined ? 0 : parseFill(fill).roster.version);
  const fill = site.get<string>("fill", "");
  if (versionOf(fill) > versionOf(read(PREFIXES.fill))) site.put("fill", "", fill);
  const now = site.get<Counters>("counters", "");
  const isTimeCarried = isSameClock && now !== undefined && now.poweredMs >= counters.poweredMs;
  // The ids of all messages up to the restore are lost.
  if (isTimeCarried) counters.idsLostAtMs = counters.poweredMs = now.poweredMs;
  for (const [link, ledger] of site.scan<Ledger>("airtime"))
    site.put("airtime", link, shifted(ledger, counters.poweredMs - (now?.poweredMs ?? ledger.at(-1)?.untilMs ?? 0)));
  if (!now) return false;
  // The present store is not the backup's continuation, so peers would take the higher serials for its own.
  if (now.nextSerial < counters.nextSerial) counters.nextSerial = 0;
  site.reach("routeSeq", now.routeSeq);
  site.reach("saidAway", now.saidAway);
  site.put("counters", "", counters);
  return isTimeCarried;
}
