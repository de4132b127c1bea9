export const FEND = 0xc0;
const FESC = 0xdb;
const TFEND = 0xdc;
const TFESC = 0xdd;

/** Type bytes for the modem's first radio port. The high four bits of a type byte are the port. */
export const KISS = {
  data: 0,
  txDelay: 1,
  persistence: 2,
  slotTime: 3,
  txTail: 4,
  fullDuplex: 5,
  hardware: 6,
  /** Data behind a tag of two bytes, which the modem returns alone once it has sent the frame. */
  ackMode: 12,
} as const;

export const persistenceByte = (chance: number): number => Math.round(chance * 256) - 1;

export function encodeKiss(type: number, payload: Uint8Array): Uint8Array {
  const encoded = new Uint8Array(2 * payload.length + 4);
  let length = 0;
  const put = (byte: number): void => {
    if (byte === FEND || byte === FESC) encoded[length++] = FESC;
    encoded[length++] = byte === FEND ? TFEND : byte === FESC ? TFESC : byte;
  };
  encoded[length++] = FEND;
  put(type);
  payload.forEach(put);
  encoded[length++] = FEND;
  return encoded.subarray(0, length);
}

/** What lay between two FENDs, if it is well formed and has a payload. */
export function decodeKiss(piece: Uint8Array): { type: number; payload: Uint8Array } | undefined {
  const plain = new Uint8Array(piece.length);
  let length = 0;
  for (let at = 0; at < piece.length; at++) {
    let byte = piece[at]!;
    if (byte === FESC) {
      const escaped = piece[++at];
      if (escaped !== TFEND && escaped !== TFESC) return undefined;
      byte = escaped === TFEND ? FEND : FESC;
    }
    plain[length++] = byte;
  }
  return length < 2 ? undefined : { type: plain[0]!, payload: plain.subarray(1, length) };
}

/** The payload of a data frame for the first radio port. */
export function decodeKissData(piece: Uint8Array): Uint8Array | undefined {
  const frame = decodeKiss(piece);
  return frame?.type === KISS.data ? frame.payload : undefined;
}
