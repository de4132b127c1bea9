import { compress, decompress, type Effort } from "../../../protocol/compression.js";
import { decodeContent, encodeContent } from "../../../protocol/content.js";
import { openParcel, packMulticastRecipients, sealParcel, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Content, ParcelRecord } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { Counters } from "../storage/index.js";
import type { Keyring } from "./keyring.js";

/** From this many recipients on, a signature is shorter than a wrapped key for each. */
const SIGN_FROM_RECIPIENTS = 3;
const MAX_WRAPS = 256;

/** Records on their way into a parcel. */
export interface ParcelContents {
  /** The recipients, in ascending order. */
  to: number[];
  precedence: number;
  overtakes?: boolean;
  records: ParcelRecord[];
  /** Every message in the parcel was sent to `all`, so any member may read it. */
  everyone?: boolean;
}

/** Turns records into parcels and back. */
export class Sealer {
  /** The serial of this run's first parcel. */
  readonly firstSerial: number;

  constructor(
    private readonly context: Context,
    private readonly counters: Pick<Counters, "nextSerial">,
    private readonly keyring: Keyring,
  ) {
    this.firstSerial = counters.nextSerial;
  }

  seal(contents: ParcelContents, effort: Effort): Uint8Array {
    const isSigned = contents.everyone === true && contents.to.length >= SIGN_FROM_RECIPIENTS;
    return this.sealAs(contents, this.takeSerial(), isSigned, effort);
  }

  takeSerial(): number {
    return this.counters.nextSerial++;
  }

  /** Seals a multicast for those stations, or for everyone. It has no serial, since counting one would be a write. */
  sealMulticast(to: number[] | undefined, precedence: number, records: ParcelRecord[], effort: Effort): Uint8Array {
    const isSigned = !to || to.length > MAX_WRAPS;
    return this.sealAs(
      { to: packMulticastRecipients(this.keyring.self, to), precedence, records },
      0,
      isSigned,
      effort,
    );
  }

  /** Throws `Malformed` unless the parcel is well formed, and a member or the holder of `sealKey` sealed it for us. */
  open(parcel: Uint8Array, header: ParcelHeader, sealKey?: Uint8Array): Content {
    const bytes = openParcel(parcel, header, sealKey ? this.keyring.withStranger(sealKey) : this.keyring);
    return decodeContent(decompress({ codec: header.codec, bytes }), header.to.length);
  }

  /** A signed parcel is under the net key. Any other is under a key for each recipient. */
  private sealAs(contents: ParcelContents, serial: number, isSigned: boolean, effort: Effort): Uint8Array {
    const { context, keyring } = this;
    const { to, precedence, overtakes = false, records } = contents;
    const { codec, bytes } = compress(encodeContent(context.run, serial, records), effort);
    const generation = isSigned ? keyring.generation : undefined;
    const header = { precedence, overtakes, codec, from: keyring.self, to, generation };
    return sealParcel(header, bytes, keyring, (length) => context.random.bytes(length));
  }
}
