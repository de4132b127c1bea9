import { parcelId } from "../../../protocol/frame.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { Assembly } from "./assembly.js";
import type { Slice } from "./slicer.js";

/** Puts together, in memory alone, the latest few parcels that nobody acknowledges. */
export class Assemblies {
  private readonly latest: BoundedMap<string, Assembly | "done">;

  constructor(max: number) {
    this.latest = new BoundedMap(max);
  }

  /** Returns the parcel if this slice completes it. */
  add(station: number, { id, size, index, bytes }: Slice): Uint8Array | undefined {
    const key = `${station} ${id} ${size}`;
    const assembly = this.latest.get(key) ?? new Assembly(size);
    if (assembly === "done") return undefined;
    assembly.add(index, bytes);
    const { isComplete } = assembly;
    const isRight = isComplete && parcelId(assembly.bytes) === id;
    // Start again after a false slice, so that the true ones can still complete the parcel.
    if (isComplete && !isRight) this.latest.delete(key);
    else this.latest.set(key, isComplete ? "done" : assembly);
    return isRight ? assembly.bytes : undefined;
  }
}
