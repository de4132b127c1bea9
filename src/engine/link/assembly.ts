import { recover } from "../../../protocol/erasure.js";
import { blockSizes, blockSources, slicing, type Slicing } from "../../../protocol/slicing.js";
import { BoundedMap } from "../../common/bounded-map.js";

const MAX_CUTS = 4;

/** What has arrived of one parcel: ranges of its bytes, and repair slices for each way that it was cut. */
export class Assembly {
  readonly bytes: Uint8Array;
  /** One flag for each byte, so that slices of any size add up. */
  private readonly known: Uint8Array;
  /** By slice size, then by index. */
  private readonly repairs = new BoundedMap<number, Map<number, Uint8Array>>(MAX_CUTS);
  private receivedBytes = 0;

  constructor(readonly size: number) {
    this.bytes = Buffer.alloc(size);
    this.known = new Uint8Array(size);
  }

  /** Returns false for a slice that has come before. */
  add(index: number, slice: Uint8Array): boolean {
    const cut = slicing(this.size, slice.length);
    if (index < cut.sources) {
      if (this.has(cut, index)) return false;
      this.store(cut, index, slice);
    } else {
      const repairs = this.repairs.get(slice.length) ?? new Map<number, Uint8Array>();
      if (repairs.has(index)) return false;
      this.repairs.set(slice.length, repairs.set(index, slice));
    }
    this.receivedBytes += slice.length;
    if (this.receivedBytes >= this.size) this.repair();
    return true;
  }

  get isComplete(): boolean {
    return this.receivedBytes >= this.size && !this.known.includes(0);
  }

  /** How many more slices of this size each block needs. */
  need(sliceBytes: number): number[] {
    const cut = slicing(this.size, sliceBytes);
    const counts = this.gaps(cut);
    for (const index of this.repairs.get(sliceBytes)?.keys() ?? []) counts[index % cut.blocks]!--;
    return counts.map((count) => Math.max(count, 0));
  }

  /** Recovers what the repair slices allow. Bytes that are recovered under one cut may complete a block of another. */
  repair(): void {
    for (const [sliceBytes, repairs] of this.repairs) {
      const hasRecovered = this.repairBlocks(slicing(this.size, sliceBytes), repairs);
      if (hasRecovered) return this.repair();
    }
  }

  private repairBlocks(cut: Slicing, repairs: ReadonlyMap<number, Uint8Array>): boolean {
    const symbols = blockSizes(cut).map(() => new Map<number, Uint8Array>());
    for (const [index, slice] of repairs) symbols[index % cut.blocks]!.set(Math.floor(index / cut.blocks), slice);
    const ready = this.gaps(cut).flatMap((gaps, block) => (gaps > 0 && symbols[block]!.size >= gaps ? [block] : []));
    for (const block of ready) {
      const indexOf = (at: number): number => at * cut.blocks + block;
      const sources = blockSources(this.bytes, cut, block).map((view, at) =>
        this.has(cut, indexOf(at)) ? view : undefined,
      );
      for (const [at, slice] of recover(sources, symbols[block]!).entries())
        if (!sources[at]) this.store(cut, indexOf(at), slice);
    }
    return ready.length > 0;
  }

  private gaps(cut: Slicing): number[] {
    const counts = blockSizes(cut).map(() => 0);
    for (let index = 0; index < cut.sources; index++) if (!this.has(cut, index)) counts[index % cut.blocks]!++;
    return counts;
  }

  private has({ sliceBytes }: Slicing, index: number): boolean {
    const start = index * sliceBytes;
    return this.known[start] === 1 && !this.known.subarray(start, start + sliceBytes).includes(0);
  }

  private store({ sliceBytes }: Slicing, index: number, slice: Uint8Array): void {
    const start = index * sliceBytes;
    this.bytes.set(start + sliceBytes > this.size ? slice.subarray(0, this.size - start) : slice, start);
    this.known.fill(1, start, start + sliceBytes);
  }
}
