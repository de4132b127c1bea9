import { createSecretKey, randomBytes, type KeyObject } from "node:crypto";
import { crc32 } from "node:zlib";
import { decrypt, encrypt, NONCE_BYTES } from "../common/aes-gcm.js";

const CRC_BYTES = 4;

function isSecret(key: string): boolean {
  const first = key.charCodeAt(0);
  return first >= 0x41 && first <= 0x5a;
}

/** The CRC-32 of a value and its key. The value goes first, because zlib resets the sum when given an empty buffer. */
const checksum = (key: string, value: Uint8Array): number => crc32(key, crc32(value));

/**
 * Converts values to records on disk. If the key starts with a capital, the record is a nonce, the ciphertext and a
 * tag. Otherwise it is the value and a CRC-32. Both checks cover the key, because LMDB does not detect damage.
 */
export class RecordCodec {
  private readonly cipherKey: KeyObject;
  /** The nonce counts up from a random start at each opening. A stored counter would repeat on a cloned disk. */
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

  /** Returns undefined if the record is damaged. The result may share the record's memory. */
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
