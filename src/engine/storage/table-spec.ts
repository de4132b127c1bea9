import { Encoder } from "cbor-x/index-no-eval";
import type { RecordLayout } from "./record-layout.js";

export const codec = new Encoder({
  useRecords: false,
  mapsAsObjects: true,
  tagUint8Array: false,
  variableMapSize: true,
});

/** How one table is stored, and what becomes of it when the store is rebuilt or restored. */
export interface TableSpec<Value = unknown> {
  /** The first character of the table's keys. A capital letter makes its values secret (see `Tx`). */
  prefix: string;
  /** `copy`: each record stands alone, and the survivors are kept. `module`: its module's `rebuild` writes it. */
  rebuild: "copy" | "module";
  layout?: RecordLayout<Value>;
  /** For a `NumberedTable`: each key is a scope of this length, then a number. */
  scopeLength?: number;
  /** For a `NumberedTable`: about how large a record is, if that can be more than a few bytes. */
  sizeOf?(value: Value): number;
  /** The records depend on the box's own keys, so a backup of an earlier box is restored without them. */
  needsBoxKeys?: true;
  /** Changes each record that is restored from a backup. */
  restore?(value: Value): Value;
}

export const defineTable = <Value>(spec: TableSpec<Value>): TableSpec<Value> => spec;

export function encodeRecord<Value>({ layout }: TableSpec<Value>, value: Value): Uint8Array {
  return codec.encode(layout ? layout.pack(value, false) : value);
}

export function decodeRecord<Value>({ layout }: TableSpec<Value>, bytes: Uint8Array): Value {
  return layout ? layout.unpack(codec.decode(bytes)) : (codec.decode(bytes) as Value);
}
