import { sameBytes } from "../../../protocol/fill.js";
import { decodeRoster, encodeRoster, type Roster } from "../../../protocol/roster.js";
import { JOB_CHUNK, type Context, type Jobs, type Work } from "../base/index.js";
import type { Custody } from "../custody/index.js";
import type { Directory } from "../membership/index.js";
import { keyOf, numberOf, type Table } from "../storage/index.js";
import { groupsOf, type History } from "./history.js";
import { fail } from "./message.js";
import type { Messages } from "./messages.js";
import type { OutStreams } from "./out-streams.js";
import type { Transit } from "./transit.js";

/** The stations that were removed, or have new keys. */
function boxesGone(before: Roster, roster: Roster): Set<number> {
  const keys = new Map(roster.members.map(({ number, sealKey }) => [number, sealKey]));
  const gone = before.members.filter(
    ({ number, sealKey }) => !keys.has(number) || !sameBytes(keys.get(number)!, sealKey),
  );
  return new Set(gone.map(({ number }) => number));
}

/**
 * Brings what this station has sent into line with a new roster: messages for a removed station fail, those for a
 * replaced box are sealed again, and a newcomer to a group gets its retained history. Sends wait until that is done.
 */
export class RosterChanges {
  /** The last roster that was dealt with in full. Work that a power cut interrupts is done again. */
  private readonly table: Table<Uint8Array>;
  private readonly formerNames: Table<string>;
  private version = 0;

  constructor(
    context: Context,
    private readonly directory: Directory,
    private readonly custody: Custody,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly history: History,
    private readonly jobs: Jobs,
    /** Told of each station whose box was removed or replaced. */
    private readonly shutOut: (station: number) => void,
  ) {
    this.table = context.tables.table("reconciled");
    this.formerNames = context.tables.table("formerNames");
    for (const key of this.formerNames.keys()) directory.former.set(numberOf(key), this.formerNames.need(key));
  }

  /** Call at a start, and as soon as the roster has changed. */
  notice(): void {
    const { roster } = this.directory;
    if (roster.version === this.version) return;
    this.version = roster.version;
    const stored = this.table.get("");
    if (!stored) return this.table.put("", encodeRoster(roster));
    const before = decodeRoster(stored);
    if (before.version === roster.version) return;
    for (const { number, name } of before.members.filter((member) => !this.directory.has(member.number))) {
      this.formerNames.put(keyOf(number, 3), name);
      this.directory.former.set(number, name);
    }
    const gone = boxesGone(before, roster);
    this.recallParcels(gone);
    for (const station of gone) if (station !== this.directory.self) this.shutOut(station);
    this.jobs.add(undefined, undefined, this.reconcile(roster));
  }

  /** What was sealed for keys that are no longer in the roster must not go out, and is no use anyway. */
  private recallParcels(gone: Set<number>): void {
    for (const parcel of gone.size > 0 ? [...this.custody.all.values()] : []) {
      if (gone.has(parcel.record.from)) this.custody.drop(parcel);
      for (const station of [...parcel.recipients]) if (gone.has(station)) this.transit.takeBack(parcel, station);
    }
  }

  private *reconcile(roster: Roster): Work {
    const before = groupsOf(decodeRoster(this.table.need("")));
    yield* this.failRemoved();
    const newcomers = new Map<string, number[]>();
    for (const [name, members] of groupsOf(roster)) {
      const had = new Set([...(before.get(name) ?? []), this.directory.self]);
      const joined = members.filter((station) => !had.has(station));
      if (joined.length > 0) newcomers.set(name, joined);
    }
    const count = newcomers.size > 0 ? yield* this.history.welcome(newcomers) : 0;
    this.table.put("", encodeRoster(roster));
    return { count };
  }

  private *failRemoved(): Generator<void, void, void> {
    const { streams, messages } = this;
    let done = 0;
    for (const stream of [...streams.open.values()].filter(
      ({ key }) => !key.startsWith("000") && !this.directory.has(numberOf(key.slice(0, 3))),
    )) {
      while (stream.ranges.length > 0) {
        const seq = stream.floor;
        const number = streams.ownerOf(stream, seq);
        streams.settle(stream, seq);
        const message = number === undefined ? undefined : messages.numbered(number);
        const row = message?.rows.find(({ station }) => station === stream.record.station);
        if (message && row) {
          row.slots = row.slots.filter((slot) => slot.stream !== stream.key || slot.seq !== seq);
          const news = row.status === "pending" || row.cause === "rejected" || row.cause === "expired";
          if (news) fail(row, "removed");
          messages.save(message, news);
        }
        if (++done % JOB_CHUNK === 0) yield;
      }
    }
  }
}
