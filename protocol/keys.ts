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

function derive(secret: Uint8Array, net: Uint8Array, purpose: string, length: number): Uint8Array {
  return hkdf(sha256, secret, net, Buffer.from(`wilco/1 ${purpose}`), length);
}

export function hopKey(netKey: Uint8Array, net: Uint8Array): Uint8Array {
  return derive(netKey, net, "hop", 32);
}

/** Every box that has ever been in the net can derive it, whatever net keys it holds. No outsider has `authorityKey`. */
export function hailKey(authorityKey: Uint8Array, net: Uint8Array): Uint8Array {
  return derive(authorityKey, net, "hail", 32);
}

export function everyoneKey(netKey: Uint8Array, net: Uint8Array): Uint8Array {
  return derive(netKey, net, "all", 64);
}

/** Seals the past net keys in an update. */
export function pastKeysKey(netKey: Uint8Array, net: Uint8Array): Uint8Array {
  return derive(netKey, net, "past", 64);
}

/** Each direction has its own key, so a parcel cannot be reflected to its sender. */
export function pairKey(own: KeyObject, other: Uint8Array, net: Uint8Array, from: number, to: number): Uint8Array {
  const shared = diffieHellman({ privateKey: own, publicKey: publicKey("x25519", other) });
  return derive(shared, net, `pair ${from} ${to}`, 64);
}

/** Stretches the 16 fresh bytes that a parcel for several recipients wraps for each. */
export function contentKey(seed: Uint8Array, net: Uint8Array): Uint8Array {
  return derive(seed, net, "content", 32);
}
