import { compress, decompress, type Effort } from "../../../protocol/compression.js";
import { decodeContent, encodeContent } from "../../../protocol/content.js";
import { openParcel, sealParcel, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Content, ParcelRecord } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { Counters } from "../storage/index.js";
import type { Keyring } from "./keyring.js";

/** A signature costs as much as two wrapped keys and a little more. */
const SIGN_FROM_RECIPIENTS = 3;
const MAX_WRAPS = 256;

/** Records on their way into a parcel. */
export interface ParcelContents {
  /** Ascending. */
  to: number[];
  precedence: number;
  overtakes: boolean;
  records: ParcelRecord[];
  /** Every message in it was sent to `all`, so any member may read it. */
  everyone: boolean;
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

  seal({ to, precedence, overtakes, records, everyone }: ParcelContents, effort: Effort): Uint8Array {
    const { context, keyring } = this;
    const { codec, bytes } = compress(encodeContent(context.run, this.counters.nextSerial++, records), effort);
    const generation = everyone && to.length >= SIGN_FROM_RECIPIENTS ? keyring.generation : undefined;
    return sealParcel({ precedence, overtakes, codec, from: keyring.self, to, generation }, bytes, keyring, (length) =>
      context.random.bytes(length),
    );
  }

  /** For those stations, or for everyone. It has no serial, since counting one would be a write. */
  sealCast(to: number[] | undefined, precedence: number, records: ParcelRecord[], effort: Effort): Uint8Array {
    const { context, keyring } = this;
    const { codec, bytes } = compress(encodeContent(context.run, 0, records), effort);
    const audience =
      to && to.length <= MAX_WRAPS ? { to } : { to: to ?? [keyring.self], generation: keyring.generation };
    return sealParcel(
      { precedence, overtakes: false, codec, from: keyring.self, ...audience },
      bytes,
      keyring,
      (length) => context.random.bytes(length),
    );
  }

  /** Throws `Malformed` unless a member, or the holder of `sealKey`, sealed it for this station, and it is well formed. */
  open(parcel: Uint8Array, header: ParcelHeader, sealKey?: Uint8Array): Content {
    const bytes = openParcel(parcel, header, sealKey ? this.keyring.withStranger(sealKey) : this.keyring);
    return decodeContent(decompress({ codec: header.codec, bytes }), header.to.length);
  }
}
