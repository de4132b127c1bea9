import { createCipheriv, createDecipheriv, type CipherKey } from "node:crypto";
import { orUndefined } from "./or-undefined.js";

const CIPHER = "aes-256-gcm";
export const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Returns the nonce, the ciphertext and the tag. The tag also covers `label`, which is not stored. */
export function encrypt(key: CipherKey, nonce: Uint8Array, plain: Uint8Array, label = ""): Buffer {
  const cipher = createCipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES });
  cipher.setAAD(Buffer.from(label, "latin1"));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Returns undefined if the bytes are damaged, or were encrypted under another key or label. */
export function decrypt(key: CipherKey, sealed: Buffer, label = ""): Buffer | undefined {
  if (sealed.length < NONCE_BYTES + TAG_BYTES) return undefined;
  const decipher = createDecipheriv(CIPHER, key, sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAAD(Buffer.from(label, "latin1")).setAuthTag(sealed.subarray(-TAG_BYTES));
  const plain = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
  return orUndefined(() => decipher.final()) && plain;
}
