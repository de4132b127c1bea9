import { crc32 } from "node:zlib";

// On the wire: 00, COBS(frame, big-endian CRC-32 of the frame), 00. COBS removes every zero, so a receiver finds the
// next frame after any damage, and the leading zero keeps noise out of it.

export const DELIMITER = 0;
const CRC_BYTES = 4;
const MAX_RUN = 254;

/** The most that framing adds to a frame of this length. */
export function cobsOverhead(frameBytes: number): number {
  return 2 + CRC_BYTES + 1 + Math.floor((frameBytes + CRC_BYTES) / MAX_RUN);
}

export function encodeCobsFrame(frame: Uint8Array): Uint8Array {
  const checked = Buffer.alloc(frame.length + CRC_BYTES);
  checked.set(frame);
  checked.writeUInt32BE(crc32(frame), frame.length);
  const encoded = new Uint8Array(frame.length + cobsOverhead(frame.length));
  let codeAt = 1;
  let length = 2;
  for (const byte of checked) {
    if (byte !== DELIMITER) encoded[length++] = byte;
    if (byte === DELIMITER || length - codeAt > MAX_RUN) {
      encoded[codeAt] = length - codeAt;
      codeAt = length++;
    }
  }
  encoded[codeAt] = length - codeAt;
  return encoded.subarray(0, length + 1);
}

/** The frame that lay between two delimiters, if it is whole. */
export function decodeCobsFrame(piece: Uint8Array): Uint8Array | undefined {
  const checked = Buffer.alloc(piece.length);
  let length = 0;
  for (let at = 0; at < piece.length;) {
    const code = piece[at]!;
    if (code === DELIMITER || at + code > piece.length) return undefined;
    checked.set(piece.subarray(at + 1, at + code), length);
    at += code;
    // A run stands for its bytes and a zero, unless it is the last or of full length.
    length += code <= MAX_RUN && at < piece.length ? code : code - 1;
  }
  if (length <= CRC_BYTES) return undefined;
  const frame = checked.subarray(0, length - CRC_BYTES);
  return checked.readUInt32BE(frame.length) === crc32(frame) ? frame : undefined;
}
