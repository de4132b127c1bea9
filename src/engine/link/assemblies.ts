import { parcelId, type Item } from "../../../protocol/frame.js";
import { BoundedMap } from "../base/index.js";
import { Assembly } from "./assembly.js";

type Slice = Pick<Item & { kind: "slice" }, "id" | "size" | "index" | "bytes">;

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
    const complete = assembly.add(index, bytes) && assembly.isComplete;
    const isRight = complete && parcelId(assembly.bytes) === id;
    // One false slice must not shut the true ones out.
    if (complete && !isRight) this.latest.delete(key);
    else this.latest.set(key, complete ? "done" : assembly);
    return isRight ? assembly.bytes : undefined;
  }

  clear(): void {
    this.latest.clear();
  }
}
