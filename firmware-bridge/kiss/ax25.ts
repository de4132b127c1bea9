// An AX.25 frame starts with its destination, its source and up to 8 repeaters. Each is 6 characters shifted left by
// one bit, and a byte with the SSID.

const CALL_SIGN = /^([A-Z\d]{1,6})(?:-(\d|1[0-5]))?$/i;
const ADDRESS_BYTES = 7;
const MAX_ADDRESSES = 10;
const RESERVED_BITS = 0x60;
const COMMAND_BIT = 0x80;
const LAST_ADDRESS_BIT = 0x01;
const UI = 0x03;
const POLL_BIT = 0x10;
const NO_LAYER_3 = 0xf0;

export const UI_HEADER_BYTES = 2 * ADDRESS_BYTES + 2;

export interface Ax25Frame {
  destination: string;
  source: string;
  repeaters: string[];
  /** Only of a UI frame with no layer 3. */
  payload?: Uint8Array;
}

/** In upper case and without "-0", as `decodeAx25` gives it. Undefined if it is no call sign. */
export function parseCallSign(text: string): string | undefined {
  return CALL_SIGN.test(text) ? text.toUpperCase().replace(/-0$/, "") : undefined;
}

export function uiHeader(destination: string, source: string): Uint8Array {
  return Uint8Array.of(...address(destination, COMMAND_BIT), ...address(source, LAST_ADDRESS_BIT), UI, NO_LAYER_3);
}

function address(callSign: string, flags: number): number[] {
  const [call = "", ssid = "0"] = callSign.toUpperCase().split("-");
  return [...Buffer.from(call.padEnd(6)).map((char) => char << 1), flags | RESERVED_BITS | (Number(ssid) << 1)];
}

export function decodeAx25(frame: Uint8Array): Ax25Frame | undefined {
  const addresses: string[] = [];
  let at = 0;
  do {
    const next = readAddress(frame.subarray(at, (at += ADDRESS_BYTES)));
    if (next === undefined || addresses.push(next) > MAX_ADDRESSES) return undefined;
  } while (!(frame[at - 1]! & LAST_ADDRESS_BIT));
  const [destination, source, ...repeaters] = addresses;
  if (destination === undefined || source === undefined || at >= frame.length) return undefined;
  const isPlainUi = (frame[at]! & ~POLL_BIT) === UI && frame[at + 1] === NO_LAYER_3;
  return { destination, source, repeaters, ...(isPlainUi && { payload: frame.subarray(at + 2) }) };
}

function readAddress(bytes: Uint8Array): string | undefined {
  const characters = bytes.subarray(0, 6);
  if (bytes.length < ADDRESS_BYTES || characters.some((byte) => byte & 1)) return undefined;
  const call = String.fromCharCode(...characters.map((byte) => byte >> 1)).trimEnd();
  // The top three bits of the last byte differ between senders, and repeaters change them.
  return parseCallSign(`${call}-${(bytes[6]! >> 1) & 0x0f}`);
}
