import { aessiv } from "@noble/ciphers/aes.js";
import { itemEnd } from "../../../protocol/cbor.js";
import { decompress } from "../../../protocol/compression.js";
import { decodeConsignment } from "../../../protocol/consignment.js";
import type { Fill } from "../../../protocol/fill.js";
import { decodeFrame } from "../../../protocol/frame.js";
import { decodeIntroduction } from "../../../protocol/introduction.js";
import { openParcel, readParcelHeader, type ParcelKeys } from "../../../protocol/parcel.js";
import { Keyring } from "../../../src/engine/membership/keyring.js";
import type { Medium } from "../../../src/sim/medium.js";

function attempt<T>(read: () => T): T[] {
  try {
    return [read()];
  } catch {
    return [];
  }
}

/** Records a whole medium, and reads what it can with one fill, whoever it was meant for. */
export class Eavesdropper {
  readonly frames: { from: string; bytes: Uint8Array }[] = [];
  private readonly keys: Keyring;

  constructor(fill: Fill, medium: Medium) {
    this.keys = new Keyring(fill);
    medium.capture((frame) => this.frames.push(frame));
  }

  /** The unsliced parcels in the frames that it can open. */
  parcels(): Uint8Array[] {
    return this.frames.flatMap(({ bytes }) => {
      const unsealed = this.keys.openHop(bytes);
      if (typeof unsealed === "string") return [];
      const decode = unsealed.generation === "hail" ? decodeIntroduction : decodeConsignment;
      return decodeFrame(unsealed.plain).items.flatMap((item) =>
        "parcel" in item ? [decode(item.parcel).parcel] : [],
      );
    });
  }

  finds(secret: string | Uint8Array, parcels = this.parcels()): boolean {
    const views = [...parcels, ...parcels.flatMap((parcel) => this.contentsOf(parcel))];
    return views.some((bytes) => Buffer.from(bytes).includes(Buffer.from(secret)));
  }

  /** It tries each recipient's place with each key that it can derive. */
  private contentsOf(parcel: Uint8Array): Uint8Array[] {
    const { keys } = this;
    const header = readParcelHeader(parcel);
    const { from, to, codec, generation } = header;
    const pairs = [from, ...to].flatMap((other) => [keys.pair(other, keys.self), keys.pair(keys.self, other)]);
    const posing = (self: number, key: Uint8Array | undefined): ParcelKeys =>
      Object.create(keys, { self: { value: self }, pair: { value: () => key } });
    const opened = to.flatMap((self) =>
      pairs.flatMap((key) => attempt(() => openParcel(parcel, header, posing(self, key)))),
    );
    const head = parcel.subarray(0, itemEnd(parcel, 0));
    const sealed = parcel.subarray(head.length, generation === undefined ? undefined : -64);
    const byNetKey = attempt(() => aessiv(keys.everyone(keys.generation)!, head).decrypt(sealed));
    return [...opened, ...byNetKey].flatMap((bytes) => attempt(() => decompress({ codec, bytes })));
  }
}
