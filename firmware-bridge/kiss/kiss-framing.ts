export const FEND = 0xc0;
const FESC = 0xdb;
const TFEND = 0xdc;
const TFESC = 0xdd;

/** Type bytes for the modem's first radio port. */
export const KISS = { data: 0, txDelay: 1, persistence: 2, slotTime: 3, txTail: 4 } as const;

export function encodeKiss(type: number, payload: Uint8Array): Uint8Array {
  const encoded = new Uint8Array(2 * payload.length + 3);
  let length = 0;
  encoded[length++] = FEND;
  encoded[length++] = type;
  for (const byte of payload) {
    if (byte === FEND || byte === FESC) encoded[length++] = FESC;
    encoded[length++] = byte === FEND ? TFEND : byte === FESC ? TFESC : byte;
  }
  encoded[length++] = FEND;
  return encoded.subarray(0, length);
}

/** The payload of what lay between two FENDs, if that is a well-formed data frame. */
export function decodeKissData(piece: Uint8Array): Uint8Array | undefined {
  if (piece[0] !== KISS.data || piece.length < 2) return undefined;
  const payload = new Uint8Array(piece.length - 1);
  let length = 0;
  for (let at = 1; at < piece.length; at++) {
    let byte = piece[at]!;
    if (byte === FESC) {
      const escaped = piece[++at];
      if (escaped !== TFEND && escaped !== TFESC) return undefined;
      byte = escaped === TFEND ? FEND : FESC;
    }
    payload[length++] = byte;
  }
  return payload.subarray(0, length);
}
