import { createSecretKey, randomBytes, type KeyObject } from "node:crypto";
import { crc32 } from "node:zlib";
import { decrypt, encrypt, NONCE_BYTES } from "../common/aes-gcm.js";

const CRC_BYTES = 4;

function isSecret(key: string): boolean {
  const first = key.charCodeAt(0);
  return first >= 0x41 && first <= 0x5a;
}

/** The value goes first: zlib drops the running sum when it is given an empty buffer. */
const checksum = (key: string, value: Uint8Array): number => crc32(key, crc32(value));

/**
 * Values as they lie on disk: nonce, ciphertext and tag under a secret key, else the value and a CRC-32. Both cover
 * the key, since LMDB returns damaged bytes as they are.
 */
export class RecordCodec {
  private readonly cipherKey: KeyObject;
  /** Counts up from a random start at each opening. A stored counter would repeat on a cloned disk. */
  private readonly nonce = randomBytes(NONCE_BYTES);

  constructor(cipherKey: Uint8Array) {
    this.cipherKey = createSecretKey(cipherKey);
  }

  encode(key: string, value: Uint8Array): Buffer {
    if (isSecret(key)) return encrypt(this.cipherKey, this.nextNonce(), value, key);
    const record = Buffer.allocUnsafe(value.length + CRC_BYTES);
    record.set(value);
    record.writeUInt32BE(checksum(key, value), value.length);
    return record;
  }

  /** Undefined if the record is damaged. The result may share the record's memory. */
  decode(key: string, record: Buffer): Buffer | undefined {
    if (isSecret(key)) return decrypt(this.cipherKey, record, key);
    if (record.length < CRC_BYTES) return undefined;
    const value = record.subarray(0, record.length - CRC_BYTES);
    return record.readUInt32BE(value.length) === checksum(key, value) ? value : undefined;
  }

  private nextNonce(): Buffer {
    const { nonce } = this;
    for (let at = NONCE_BYTES - 1; at >= 0; at--) {
      nonce[at]!++;
      if (nonce[at] !== 0) break;
    }
    return nonce;
  }
}
