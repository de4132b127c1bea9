// AES-SIV (RFC 5297) with one associated string, on OpenSSL's AES. Pure JavaScript cost a busy gateway 10%.
import { createCipheriv, timingSafeEqual } from "node:crypto";
import { Malformed } from "./cbor.js";

const BLOCK = 16;
const ZERO = Buffer.alloc(BLOCK);

/** Doubles a block, as in section 2.3. */
function doubled(block: Uint8Array): Buffer {
  const result = Buffer.alloc(BLOCK);
  for (let at = 0; at < BLOCK; at++) result[at] = (block[at]! << 1) | ((block[at + 1] ?? 0) >> 7);
  result[BLOCK - 1]! ^= 0x87 & -(block[0]! >> 7);
  return result;
}

function xorIntoEnd(target: Buffer, block: Uint8Array): Buffer {
  for (let at = 0; at < BLOCK; at++) target[target.length - BLOCK + at]! ^= block[at]!;
  return target;
}

/** Returns a copy that is padded to the end of a block, with a one bit and then zeros. */
function padded(bytes: Uint8Array): Buffer {
  return Buffer.concat([bytes, Buffer.of(0x80)], (Math.floor(bytes.length / BLOCK) + 1) * BLOCK);
}

class AesSiv {
  private readonly name: string;
  private readonly macKey: Uint8Array;
  private readonly cipherKey: Uint8Array;
  /** CMAC's subkeys (RFC 4493), for a last block that is whole and for one that is padded. */
  private readonly whole: Buffer;
  private readonly partial: Buffer;
  private readonly start: Buffer;

  constructor(key: Uint8Array) {
    this.name = `aes-${key.length * 4}`;
    this.macKey = key.subarray(0, key.length / 2);
    this.cipherKey = key.subarray(key.length / 2);
    this.whole = doubled(this.cbcMac(ZERO));
    this.partial = doubled(this.whole);
    this.start = doubled(this.cmac(Buffer.from(ZERO)));
  }

  seal(associated: Uint8Array, plain: Uint8Array): Buffer {
    const tag = this.tag(associated, plain);
    return Buffer.concat([tag, this.ctr(tag, plain)]);
  }

  /** Throws `Malformed` unless this key sealed exactly these bytes with that associated string. */
  open(associated: Uint8Array, sealed: Uint8Array): Buffer {
    if (sealed.length < BLOCK) throw new Malformed("the seal is cut short");
    const tag = sealed.subarray(0, BLOCK);
    const plain = this.ctr(tag, sealed.subarray(BLOCK));
    if (!timingSafeEqual(tag, this.tag(associated, plain))) throw new Malformed("the seal is wrong");
    return plain;
  }

  /** S2V, section 2.4. */
  private tag(associated: Uint8Array, plain: Uint8Array): Buffer {
    const sum = xorIntoEnd(this.cmac(Buffer.from(associated)), this.start);
    return this.cmac(
      plain.length < BLOCK ? xorIntoEnd(padded(plain), doubled(sum)) : xorIntoEnd(Buffer.from(plain), sum),
    );
  }

  /** CMAC. This may overwrite `message`. */
  private cmac(message: Buffer): Buffer {
    const isWhole = message.length > 0 && message.length % BLOCK === 0;
    return this.cbcMac(isWhole ? xorIntoEnd(message, this.whole) : xorIntoEnd(padded(message), this.partial));
  }

  private cbcMac(blocks: Buffer): Buffer {
    return createCipheriv(`${this.name}-cbc`, this.macKey, ZERO).setAutoPadding(false).update(blocks).subarray(-BLOCK);
  }

  private ctr(tag: Uint8Array, bytes: Uint8Array): Buffer {
    const counter = Buffer.from(tag);
    counter[8]! &= 0x7f;
    counter[12]! &= 0x7f;
    return createCipheriv(`${this.name}-ctr`, this.cipherKey, counter).update(bytes);
  }
}

const prepared = new WeakMap<Uint8Array, AesSiv>();

/** Returns the cipher for a key. Its subkeys are cached for as long as the key is in use. */
export function aesSiv(key: Uint8Array): AesSiv {
  if (!prepared.has(key)) prepared.set(key, new AesSiv(key));
  return prepared.get(key)!;
}
