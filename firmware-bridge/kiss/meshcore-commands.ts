import { encodeKiss, KISS, type decodeKiss } from "./kiss-framing.js";

/** MeshCore's own commands. Each is the first byte of a KISS hardware frame, and its numbers are little-endian. */
export const COMMAND = {
  setRadio: 0x09,
  setPower: 0x0a,
  getRadio: 0x0b,
  getPower: 0x0c,
  getAirtime: 0x0f,
  getNoiseFloor: 0x10,
  getVersion: 0x11,
  getName: 0x16,
  restart: 0x18,
  setSignalReports: 0x19,
  getSignalReports: 0x1a,
} as const;

export const answerTo = (command: number): number => command | 0x80;

/** What the modem says besides the answers to questions. */
export const REPORT = { ok: 0xf0, error: 0xf1, sent: 0xf8, signal: 0xf9 } as const;

/** The error for a second frame. It also comes in place of an answer that is due while a frame is passed to the host. */
export const BUSY = 0x07;

/** The bytes that follow each code. A name has any length. */
const LENGTHS = new Map<number, number>([
  [answerTo(COMMAND.getRadio), 10],
  [answerTo(COMMAND.getPower), 1],
  [answerTo(COMMAND.getAirtime), 4],
  [answerTo(COMMAND.getNoiseFloor), 2],
  [answerTo(COMMAND.getVersion), 2],
  [answerTo(COMMAND.getSignalReports), 1],
  [REPORT.ok, 0],
  [REPORT.error, 1],
  [REPORT.sent, 1],
  [REPORT.signal, 2],
]);

type KissFrame = ReturnType<typeof decodeKiss>;

export interface Remark {
  code: number;
  argument: Buffer;
}

export const encodeCommand = (command: number, argument: Uint8Array = new Uint8Array()): Uint8Array =>
  encodeKiss(KISS.hardware, Uint8Array.of(command, ...argument));

/** The answer or report in a KISS frame, if it has the shape of one from a MeshCore modem. */
export function decodeRemark(frame: KissFrame): Remark | undefined {
  if (frame?.type !== KISS.hardware) return undefined;
  const [code, argument] = [frame.payload[0]!, Buffer.from(frame.payload.subarray(1))];
  return code === answerTo(COMMAND.getName) || LENGTHS.get(code) === argument.length ? { code, argument } : undefined;
}

/** Whether a KISS frame is one of the reports that a MeshCore modem gives unasked, and no other modem does. */
export function isMeshCoreReport(frame: KissFrame): boolean {
  const code = decodeRemark(frame)?.code;
  return code === REPORT.sent || code === REPORT.signal;
}

/** The modem casts the strength to a signed byte, so that one below -128 dBm comes out as a positive number. */
export const signalOf = (argument: Buffer): { snrDb: number; rssiDbm: number } => ({
  snrDb: argument.readInt8(0) / 4,
  rssiDbm: argument[1] === 0 ? 0 : argument[1]! - 256,
});
