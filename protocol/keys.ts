import { createPrivateKey, createPublicKey, diffieHellman, type KeyObject } from "node:crypto";
import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";

type Curve = "x25519" | "ed25519";

// node:crypto takes raw keys only inside their DER wrappers (RFC 8410).
const CURVE_ID = { x25519: "6e", ed25519: "70" };

export function privateKey(curve: Curve, secret: Uint8Array): KeyObject {
  const wrapper = Buffer.from(`302e020100300506032b65${CURVE_ID[curve]}04220420`, "hex");
  return createPrivateKey({ key: Buffer.concat([wrapper, secret]), format: "der", type: "pkcs8" });
}

export function publicKey(curve: Curve, key: Uint8Array): KeyObject {
  const wrapper = Buffer.from(`302a300506032b65${CURVE_ID[curve]}032100`, "hex");
  return createPublicKey({ key: Buffer.concat([wrapper, key]), format: "der", type: "spki" });
}

export function publicKeyBytes(curve: Curve, secret: Uint8Array): Uint8Array {
  return createPublicKey(privateKey(curve, secret)).export({ format: "der", type: "spki" }).subarray(-32);
}

/** The length of each key that is derived from a secret. Its name is part of the derivation. */
const KEY_BYTES = {
  /** From the net key: for frames, for parcels to everyone, and for the past net keys in an update. */
  hop: 32,
  all: 64,
  past: 64,
  /** From the authority's public key, which every box that was ever in the net has, and no outsider. */
  hail: 32,
  /** From the 16 fresh bytes that a parcel for several recipients wraps for each. */
  content: 32,
  /** From the store's key. */
  backup: 32,
  pair: 64,
  /** From a pair key, for short receipts. */
  passed: 32,
  /** From the station's signing secret, for the ids of its values' keys. */
  keyId: 32,
};

export function deriveKey(name: keyof typeof KEY_BYTES, secret: Uint8Array, net: Uint8Array, suffix = ""): Uint8Array {
  return hkdf(sha256, secret, net, Buffer.from(`wilco/1 ${name}${suffix}`), KEY_BYTES[name]);
}

/** Each direction has its own key, so a parcel cannot be reflected to its sender. */
export function pairKey(own: KeyObject, other: Uint8Array, net: Uint8Array, from: number, to: number): Uint8Array {
  const shared = diffieHellman({ privateKey: own, publicKey: publicKey("x25519", other) });
  return deriveKey("pair", shared, net, ` ${from} ${to}`);
}
