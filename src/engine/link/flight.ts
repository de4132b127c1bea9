import { SYMBOLS } from "../../../protocol/erasure.js";
import type { Item } from "../../../protocol/frame.js";
import { blockSizes, cutSlice, slicing, type Slicing } from "../../../protocol/slicing.js";
import type { Leg } from "../custody/index.js";

export const sum = (numbers: readonly number[]): number => numbers.reduce((total, number) => total + number, 0);

/** One station's part in a flight. The lists have a figure for each block. */
export interface Progress {
  /** Slices that it lacked when it last said. */
  need: number[];
  /** Slices sent since. */
  sent: number[];
  /** Slices still to send before it must be heard from. */
  quota: number[];
  /** Its state is unknown, so the next frame asks. */
  unsure: boolean;
  /** Set while a report is awaited: only an answer that echoes this frame or a later one is up to date. */
  awaitedFrom: number | undefined;
  /** Its quota is the fixed budget of a station under radio silence. */
  budgeted: boolean;
  /** Some of `sent` went into an outage or a collision, so the next report is no measure of loss. */
  discounted: boolean;
}

/** One parcel, cut one way, on its way to the stations that hear the same transmissions. */
export class Flight {
  readonly cut: Slicing;
  readonly progress = new Map<number, Progress>();
  /** Frames that carried it whole. An echo of one is its acknowledgement. */
  readonly carriedIn: number[] = [];
  slicesSent = 0;
  sentAtMs = -Infinity;
  private readonly sizes: number[];
  private readonly cursors: number[];

  constructor(
    readonly parcel: Leg,
    readonly members: readonly number[],
    sliceBytes: number,
    /** Size of one of its items, and of the frames that they were cut for. */
    readonly itemBytes: number,
    readonly frameBytes: number,
    /** Where the repair symbols start. Chance keeps a resumed flight from repeating the last one's. */
    private readonly repairOffset: number,
  ) {
    this.cut = slicing(parcel.size, sliceBytes);
    this.sizes = blockSizes(this.cut);
    this.cursors = this.sizes.map(() => 0);
    const zeros = (): number[] => this.sizes.map(() => 0);
    for (const station of members) {
      const fresh = { unsure: false, awaitedFrom: undefined, budgeted: false, discounted: false };
      this.progress.set(station, { need: [...this.sizes], sent: zeros(), quota: zeros(), ...fresh });
    }
  }

  get whole(): boolean {
    return this.cut.sources === 1;
  }

  /** The members that have not taken it yet. */
  get waiting(): number[] {
    return this.members.filter((station) => this.parcel.targets.has(station));
  }

  of(station: number): Progress {
    return this.progress.get(station)!;
  }

  /** For each block, the most that any of these stations is still to be sent. */
  quotaFor(stations: readonly number[]): number[] {
    const quotas = stations
      .filter((station) => this.parcel.targets.has(station))
      .map((station) => this.of(station).quota);
    return this.sizes.map((_, block) => quotas.reduce((most, quota) => Math.max(most, quota[block]!), 0));
  }

  /** Takes a station's word for what it lacks. */
  reported(station: number, counts: readonly number[]): void {
    const progress = this.of(station);
    progress.need = this.sizes.map((size, block) => Math.min(counts[block] ?? counts.at(-1)!, size));
    progress.sent.fill(0);
    progress.discounted = false;
    // It has slices that this flight did not send. Which ones is unknown, but any repair slice helps.
    if (this.slicesSent === 0 && sum(progress.need) < this.cut.sources) this.cursors.splice(0, Infinity, ...this.sizes);
  }

  takeItem(block: number): Item {
    const { parcel, cut } = this;
    this.slicesSent++;
    parcel.tried = true;
    for (const progress of this.progress.values()) {
      progress.sent[block]!++;
      progress.quota[block] = Math.max(progress.quota[block]! - 1, 0);
    }
    const ageSeconds = parcel.ageSeconds();
    if (this.whole) return { kind: "whole", parcel: parcel.bytes(), ageSeconds };
    const sources = this.sizes[block]!;
    const turn = this.cursors[block]!++ % SYMBOLS;
    const symbol = turn < sources ? turn : sources + ((turn - sources + this.repairOffset) % (SYMBOLS - sources));
    const index = symbol * cut.blocks + block;
    return {
      kind: "slice",
      id: parcel.id,
      size: parcel.size,
      index,
      bytes: cutSlice(parcel.bytes(), cut, index),
      ageSeconds,
    };
  }

  askItem(): Item {
    return { kind: "ask", id: this.parcel.id, size: this.parcel.size, sliceBytes: this.cut.sliceBytes };
  }
}
