import { stationKey, type Storage, type Table } from "../storage/index.js";
import { MEMBERSHIP_TABLES, type Peer, type PeerRun } from "./tables.js";

const MAX_RUNS = 8;
/** The `highest` of a run whose state was lost. */
const LOST = -1;

/**
 * Notices that a peer's store was wiped, restored or cloned, which is called a reset. A store numbers its parcels, so
 * each run must start above all earlier runs. Parcels can be old, so only a fresh answer shows the latest run.
 */
export class PeerRuns {
  private readonly table: Table<Peer>;

  constructor(storage: Storage) {
    this.table = storage.open(MEMBERSHIP_TABLES.peers);
  }

  of(station: number): Peer {
    return this.table.get(stationKey(station)) ?? { runs: [], resets: 0 };
  }

  /** Whether the station was reset after a pass. The reset run can report a pass before the reset is confirmed. */
  hasResetSince(station: number, { resets = 0, passTag }: { resets?: number; passTag?: number }): boolean {
    const peer = this.of(station);
    return resets + Number(passTag !== undefined && passTag === peer.resetTag) < peer.resets;
  }

  /** Whether a hello names a new run that starts below an earlier one. This is no proof, as any member can forge it. */
  isSuspect(station: number, tag: number, firstSerial: number): boolean {
    const { runs } = this.of(station);
    return runs.every((run) => run.tag !== tag) && runs.some((run) => run.highest >= firstSerial);
  }

  /** Whether a parcel has come from that run, and no answer has yet shown whether the run began with a reset. */
  isUnchecked(station: number, tag: number): boolean {
    return this.of(station).runs.find((run) => run.tag === tag)?.checked === false;
  }

  heardParcel(station: number, tag: number, serial: number): void {
    const peer = this.of(station);
    const run = peer.runs.find((known) => known.tag === tag);
    if (run && (serial <= run.highest || run.highest === LOST)) return;
    if (run) run.highest = serial;
    else peer.runs = [...peer.runs, { tag, highest: serial, checked: peer.runs.length === 0 }].slice(-MAX_RUNS);
    this.table.put(stationKey(station), peer);
  }

  /** Takes a challenge's answer. `asked` are the runs known when it was sent. Returns whether it shows a reset. */
  heardAnswer(station: number, asked: PeerRun[], tag: number, firstSerial: number): boolean {
    const peer = this.of(station);
    const known = peer.runs.filter((run) => run.tag === tag || asked.some((old) => old.tag === run.tag));
    const isReset = asked.some(
      (old) =>
        old.tag !== tag &&
        old.highest >= firstSerial &&
        known.some((run) => run.tag === old.tag && run.highest !== LOST),
    );
    for (const run of known) {
      run.checked = true;
      // Serials from before the reset say nothing about later runs.
      if (isReset && run.tag !== tag) run.highest = LOST;
    }
    if (isReset) Object.assign(peer, { resets: peer.resets + 1, resetTag: tag });
    this.table.put(stationKey(station), peer);
    return isReset;
  }

  /** Counts a replaced box as a reset before it is heard, because it has none of the old box's messages. */
  noteReplacement(station: number): void {
    const peer = this.of(station);
    this.table.put(stationKey(station), { ...peer, resets: peer.resets + 1, resetTag: undefined });
  }

  remove(station: number): void {
    this.table.delete(stationKey(station));
  }
}
