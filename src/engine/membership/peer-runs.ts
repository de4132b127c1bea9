import { stationKey, type Storage, type Table } from "../storage/index.js";
import { MEMBERSHIP_TABLES, type Peer, type PeerRun } from "./tables.js";

const RUNS_KEPT = 8;
/** The `highest` of a run whose state was lost. */
const LOST = -1;

/**
 * Notices that a peer's store was wiped, restored or cloned. A store numbers its parcels, so each run must start above
 * all that earlier runs sent. Parcels can be old, so only the answer to a fresh challenge shows which run is the latest.
 */
export class PeerRuns {
  private readonly table: Table<Peer>;

  constructor(storage: Storage) {
    this.table = storage.open(MEMBERSHIP_TABLES.peers);
  }

  of(station: number): Readonly<Peer> {
    return this.peer(station);
  }

  /** Whether the station has lost its state since a pass. Its new run can report one before the reset is confirmed. */
  hasResetSince(station: number, { resets = 0, passTag }: { resets?: number; passTag?: number }): boolean {
    const peer = this.peer(station);
    return resets + Number(passTag !== undefined && passTag === peer.resetTag) < peer.resets;
  }

  /** Whether a hello names a new run that starts below an earlier one. Any member could forge it, so it proves nothing. */
  isSuspect(station: number, tag: number, firstSerial: number): boolean {
    const { runs } = this.peer(station);
    return runs.every((run) => run.tag !== tag) && runs.some((run) => run.highest >= firstSerial);
  }

  /** Whether a parcel has come from that run, and no answer has yet shown how it relates to the others. */
  isUnchecked(station: number, tag: number): boolean {
    return this.peer(station).runs.find((run) => run.tag === tag)?.checked === false;
  }

  heardParcel(station: number, tag: number, serial: number): void {
    const peer = this.peer(station);
    const run = peer.runs.find((known) => known.tag === tag);
    if (run && (serial <= run.highest || run.highest === LOST)) return;
    if (run) run.highest = serial;
    else peer.runs = [...peer.runs, { tag, highest: serial, checked: peer.runs.length === 0 }].slice(-RUNS_KEPT);
    this.table.put(stationKey(station), peer);
  }

  /** `asked` are the runs as they were known at the challenge. Returns whether the station has lost its state. */
  heardAnswer(station: number, asked: PeerRun[], tag: number, firstSerial: number): boolean {
    const peer = this.peer(station);
    const known = peer.runs.filter((run) => run.tag === tag || asked.some((then) => then.tag === run.tag));
    const isReset = asked.some(
      (then) =>
        then.tag !== tag &&
        then.highest >= firstSerial &&
        known.some((run) => run.tag === then.tag && run.highest !== LOST),
    );
    for (const run of known) {
      run.checked = true;
      // Serials of the lost state say nothing about runs to come.
      if (isReset && run.tag !== tag) run.highest = LOST;
    }
    if (isReset) Object.assign(peer, { resets: peer.resets + 1, resetTag: tag });
    this.table.put(stationKey(station), peer);
    return isReset;
  }

  /** A new box has none of its predecessor's messages, so that counts as a reset before it is heard. */
  replaced(station: number): void {
    const peer = this.peer(station);
    this.table.put(stationKey(station), { ...peer, resets: peer.resets + 1, resetTag: undefined });
  }

  remove(station: number): void {
    this.table.delete(stationKey(station));
  }

  private peer(station: number): Peer {
    return this.table.get(stationKey(station)) ?? { runs: [], resets: 0 };
  }
}
