import { parseFill } from "../../../protocol/fill.js";
import { LINK_TABLES, onClock } from "../link/index.js";
import { MEMBERSHIP_TABLES } from "../membership/index.js";
import {
  Bundler,
  COUNTERS,
  decodeRecord,
  encodeRecord,
  readCounters,
  Unbundled,
  type DamagedStore,
  type NewStore,
} from "../storage/index.js";
import { TABLES } from "./tables.js";

/** Puts a backup's records into a new store, each as its table's spec says. */
export class BackupRestorer {
  private readonly bundler: Bundler;

  constructor(
    private readonly store: NewStore,
    private readonly isFromEarlierBox: boolean,
  ) {
    this.bundler = new Bundler(store, TABLES);
  }

  put(key: string, bytes: Uint8Array): void {
    const table = TABLES.find(({ prefix }) => prefix === key[0]);
    if (this.isFromEarlierBox && table?.needsBoxKeys) return;
    if (!table?.restore) return this.store.put(key, bytes);
    const record = new Unbundled({ gaps: [], get: () => undefined, scan: () => [[key, bytes]] }, TABLES);
    for (const [member, value] of record.scan(table.prefix))
      this.bundler.put(member, encodeRecord(table, table.restore(decodeRecord(table, value))));
  }

  /** Applications may have seen any message since the backup was made, so ids count as lost. */
  finish(): void {
    this.bundler.finish();
    const counters = readCounters(this.store.get(COUNTERS.prefix));
    this.store.put(COUNTERS.prefix, encodeRecord(COUNTERS, { ...counters, idsLostAtMs: counters.poweredMs }));
  }
}

/**
 * Copies from the present store to a restored one what must not go back in time: the roster and keys, the airtime used,
 * routing's sequence number and powered time. Parcel serials do go back, since that is how peers notice. Returns
 * whether powered time was copied. Another clock's time is not, since it could end a lifetime early.
 */
export function carryForward(present: DamagedStore, isSameClock: boolean, restored: NewStore): boolean {
  const { fill } = MEMBERSHIP_TABLES;
  const versionOf = (bytes: Uint8Array | undefined): number =>
    bytes ? parseFill(decodeRecord(fill, bytes)).roster.version : 0;
  const presentFill = present.get(fill.prefix);
  if (presentFill && versionOf(presentFill) > versionOf(restored.get(fill.prefix)))
    restored.put(fill.prefix, presentFill);

  const counters = readCounters(restored.get(COUNTERS.prefix));
  const presentCounters = present.get(COUNTERS.prefix);
  const latest = presentCounters && readCounters(presentCounters);
  const isTimeCarried = isSameClock && latest !== undefined && latest.poweredMs >= counters.poweredMs;
  // The ids of all messages up to the restore are lost.
  if (isTimeCarried) counters.idsLostAtMs = counters.poweredMs = latest.poweredMs;
  const { airtime } = LINK_TABLES;
  for (const [key, bytes] of present.scan(airtime.prefix))
    restored.put(
      key,
      encodeRecord(airtime, onClock(decodeRecord(airtime, bytes), counters.poweredMs, latest?.poweredMs)),
    );
  if (!latest) return false;
  // The present store did not grow from the backup. Serials start again, so that peers notice the change.
  if (latest.nextSerial < counters.nextSerial) counters.nextSerial = 0;
  counters.routeSeq = Math.max(counters.routeSeq, latest.routeSeq);
  counters.saidAway = Math.max(counters.saidAway, latest.saidAway);
  restored.put(COUNTERS.prefix, encodeRecord(COUNTERS, counters));
  return isTimeCarried;
}
