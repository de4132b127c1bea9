import type { CargoItem, Custody, StoredParcel } from "../custody/index.js";
import { SENT_TOMBSTONES, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";

export interface Carrier {
  parcel: StoredParcel;
  item: CargoItem;
}

const hasBody = ({ kind, first, count }: CargoItem, seq: number): boolean =>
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
    if (record.station === undefined) return carriers;
    for (const parcel of this.custody.parcels.own.of(record.station, record.precedence)) {
      for (const item of parcel.record.cargo)
        if ((seq === undefined || hasBody(item, seq)) && item.stream === key) carriers.push({ parcel, item });
    }
    return carriers;
  }

  /**
   * Takes back the parcels with a withdrawn body in them, and makes their other contents due again.
   * With `unlessShared`, a parcel that still carries something wanted is left to finish.
   */
  recall(stream: OutStream, seq: number, unlessShared: boolean): void {
    for (const {
      parcel,
      item: { station },
    } of this.carriers(stream, seq)) {
      const cargo = parcel.cargoFor(station);
      if (unlessShared && cargo.some((item) => this.isWanted(item))) continue;
      this.takeBack(parcel, station);
    }
  }

  takeBack(parcel: StoredParcel, station: number): void {
    this.custody.forwarder.release(parcel, station);
    for (const item of parcel.cargoFor(station)) this.requeue(item);
  }

  /** Makes all that is unanswered due again from its start, and asks about what the recipient has. */
  sendAgain(stream: OutStream): void {
    for (const { first, last, state } of stream.ranges.within(stream.floor, Infinity)) {
      const due = state === "sent" || state === "due" ? "due" : SENT_TOMBSTONES[state];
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

  private isWanted({ stream, kind, first, count }: CargoItem): boolean {
    return (
      kind === "body" &&
      (this.streams.open.get(stream)?.ranges.within(first, first + count - 1) ?? []).some(
        ({ state }) => state === "sent",
      )
    );
  }

  private requeue(item: CargoItem): void {
    const stream = this.streams.open.get(item.stream);
    if (!stream) return;
    if (item.kind === "probe") {
      stream.probe = { first: item.first, count: item.count };
      return this.streams.refresh(stream);
    }
    for (const { first, last, state } of stream.ranges.within(item.first, item.first + item.count - 1)) {
      if (item.kind === "tombstone" && SENT_TOMBSTONES[state]) {
        this.streams.set(stream, first, last, SENT_TOMBSTONES[state]);
      } else if (item.kind === "body" && (state === "sent" || item.part < (stream.record.parts[first] ?? 0))) {
        this.streams.set(stream, first, last, "due", item.part);
      }
    }
  }
}
