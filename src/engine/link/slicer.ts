import { headBytes } from "../../../protocol/cbor.js";
import { AGE_BYTES, parcelId, type Item } from "../../../protocol/frame.js";
import { cutSlice, slicing, type Slicing } from "../../../protocol/slicing.js";

export type Slice = Pick<Item & { kind: "slice" }, "id" | "size" | "index" | "bytes">;

/** For each use of a parcel, the bytes allowed for the head of an item with the whole parcel, and with a slice. */
const HEAD_BYTES = {
  leg: (size: number, roomBytes: number) => {
    const indexBytes = size <= 128 * (roomBytes - 14 - AGE_BYTES) ? 2 : 3;
    const whole = 1 + headBytes(size) + AGE_BYTES;
    return { whole, slice: whole + 5 + indexBytes + headBytes(roomBytes) };
  },
  multicast: (size: number) => ({ whole: 5 + AGE_BYTES, slice: 13 + headBytes(size) + AGE_BYTES }),
  offer: () => ({ whole: 4, slice: 15 + AGE_BYTES }),
};

/** Cuts a parcel to fit in frames. The slices are of equal size, so that the last one is hardly padded. */
export class Slicer {
  readonly cut: Slicing;
  readonly isWhole: boolean;
  /** The size of an item with the whole parcel, or with one slice. */
  readonly itemBytes: number;

  constructor(
    private readonly parcel: Uint8Array,
    use: keyof typeof HEAD_BYTES,
    roomBytes: number,
    readonly id = parcelId(parcel),
  ) {
    const size = parcel.length;
    const { whole, slice } = HEAD_BYTES[use](size, roomBytes);
    this.isWhole = whole + size <= roomBytes;
    this.cut = slicing(size, this.isWhole ? size : Math.ceil(size / Math.ceil(size / (roomBytes - slice))));
    this.itemBytes = (this.isWhole ? whole : slice) + this.cut.sliceBytes;
  }

  slice(index: number): Slice {
    return { id: this.id, size: this.cut.size, index, bytes: cutSlice(this.parcel, this.cut, index) };
  }

  item(index: number, ageSeconds: number): Item {
    if (this.isWhole) return { kind: "whole", parcel: this.parcel, ageSeconds };
    return { kind: "slice", ...this.slice(index), ageSeconds };
  }
}
