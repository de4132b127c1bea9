// wire.md, "Heirs": a station's signature on a listener's new heirs.
import { sign } from "node:crypto";
import { encode, wide } from "./cbor.js";
import { standby, type Standby, type Warrant } from "./claim-terms.js";
import type { ParcelKeys } from "./parcel-seal.js";
import { packBySchema } from "./schema-cbor.js";

const SIGNED_AS = Buffer.from("wilco/2 warrant");

const signedBytes = (listener: string, { epoch, heirs }: Pick<Warrant, "epoch" | "heirs">, net: Uint8Array): Buffer =>
  Buffer.concat([SIGNED_AS, net, encode([listener, wide(epoch), packBySchema(standby, heirs)])]);

export function signWarrant(listener: string, epoch: number, heirs: Standby, keys: ParcelKeys): Warrant {
  const signature = sign(null, signedBytes(listener, { epoch, heirs }, keys.net), keys.signSecret);
  return { by: keys.self, epoch, heirs, signature };
}

export const isWarrantTrue = (listener: string, given: Warrant, keys: ParcelKeys): boolean =>
  keys.isSignedBy(given.by, signedBytes(listener, given, keys.net), given.signature);
