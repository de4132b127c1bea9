import { crc32 } from "node:zlib";

// A padded frame: the frame, zeros, the frame's length in a byte, and a big-endian CRC-32 of all that. The checksum
// marks it as padded, so other frames cost nothing and a receiver needs no setting.

export const PADDING_TRAILER_BYTES = 5;
/** "PAD!". It keeps data that ends in its own plain CRC-32 from looking padded. */
const SEED = 0x50414421;

export function pad(frame: Uint8Array, leastBytes: number): Uint8Array {
  if (frame.length >= leastBytes) return frame;
  const padded = Buffer.alloc(Math.max(leastBytes, frame.length + PADDING_TRAILER_BYTES));
  padded.set(frame);
  padded[padded.length - PADDING_TRAILER_BYTES] = frame.length;
  padded.writeUInt32BE(crc32(padded.subarray(0, -4), SEED), padded.length - 4);
  return padded;
}

export function unpad(bytes: Uint8Array): Uint8Array {
  const lengthAt = bytes.length - PADDING_TRAILER_BYTES;
  if (lengthAt < 1 || bytes[lengthAt]! > lengthAt) return bytes;
  const isPadded = Buffer.from(bytes.subarray(-4)).readUInt32BE() === crc32(bytes.subarray(0, -4), SEED);
  return isPadded ? bytes.subarray(0, bytes[lengthAt]) : bytes;
}
