import type { Cargo, Custody, StoredParcel } from "../custody/index.js";
import { SENT_TOMBSTONES, type OutStream, type OutStreams } from "./out-streams.js";

export interface Carrier {
  parcel: StoredParcel;
  claim: Cargo;
}

const hasBody = ({ kind, first, count }: Cargo, seq: number): boolean =>
  seq >= first && seq < first + count && kind === "body";

/** Which places of a stream are in parcels that a link is still trying to send. */
export class Transit {
  constructor(
    private readonly custody: Custody,
    private readonly streams: OutStreams,
  ) {}

  /** With `seq`, only those that have its body. */
  carriers({ key, record }: OutStream, seq?: number): Carrier[] {
    const carriers: Carrier[] = [];
    for (const parcel of this.custody.own.of(record.station, record.precedence)) {
      for (const claim of parcel.record.claims)
        if ((seq === undefined || hasBody(claim, seq)) && claim.stream === key) carriers.push({ parcel, claim });
    }
    return carriers;
  }

  /**
   * Takes back the parcels with a withdrawn body in them, and makes their other contents due again.
   * With `unlessShared`, a parcel that still carries something wanted is left to finish.
   */
  recall(stream: OutStream, seq: number, unlessShared: boolean): void {
    const { station } = stream.record;
    for (const { parcel } of this.carriers(stream, seq)) {
      const claims = parcel.claimsOf(station);
      if (unlessShared && claims.some((claim) => this.isWanted(claim))) continue;
      this.takeBack(parcel, station);
    }
  }

  takeBack(parcel: StoredParcel, station: number): void {
    this.custody.release(parcel, station);
    for (const claim of parcel.claimsOf(station)) this.requeue(claim);
  }

  /** Makes all that is unanswered due again from its start, and asks about what the recipient has. */
  sendAgain(stream: OutStream): void {
    for (const { first, last, state } of stream.ranges.within(stream.floor, Infinity)) {
      const due = state === "sent" || state === "due" ? "due" : SENT_TOMBSTONES[state as keyof typeof SENT_TOMBSTONES];
      if (due) this.streams.set(stream, first, last, due);
    }
    this.streams.setFull(stream, false);
    this.askAboutStored(stream);
  }

  askAboutStored(stream: OutStream): void {
    const stored = stream.ranges.find(["stored"]);
    if (stored) stream.probe = { first: stored.first, count: stream.record.last - stored.first + 1 };
    this.streams.refresh(stream);
  }

  private isWanted({ stream, kind, first, count }: Cargo): boolean {
    return (
      kind === "body" &&
      (this.streams.open.get(stream)?.ranges.within(first, first + count - 1) ?? []).some(
        ({ state }) => state === "sent",
      )
    );
  }

  private requeue(claim: Cargo): void {
    const stream = this.streams.open.get(claim.stream);
    if (!stream) return;
    if (claim.kind === "probe") {
      stream.probe = { first: claim.first, count: claim.count };
      return this.streams.refresh(stream);
    }
    for (const { first, last, state } of stream.ranges.within(claim.first, claim.first + claim.count - 1)) {
      if (claim.kind === "tombstone" && state in SENT_TOMBSTONES) {
        this.streams.set(stream, first, last, SENT_TOMBSTONES[state as keyof typeof SENT_TOMBSTONES]);
      } else if (claim.kind === "body" && (state === "sent" || claim.part < (stream.record.parts[first] ?? 0))) {
        this.streams.set(stream, first, last, "due", claim.part);
      }
    }
  }
}
