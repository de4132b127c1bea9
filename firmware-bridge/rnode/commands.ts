import type { LinkFault } from "../../protocol/api/types.js";

/** An RNode uses KISS framing, but its whole type byte is a command: plain KISS parameters would retune it. */
export const RNODE = {
  data: 0x00,
  frequency: 0x01,
  bandwidth: 0x02,
  power: 0x03,
  spreadingFactor: 0x04,
  codingRate: 0x05,
  radioState: 0x06,
  detect: 0x08,
  shortAirtimeLimit: 0x0b,
  longAirtimeLimit: 0x0c,
  ready: 0x0f,
  rssi: 0x23,
  snr: 0x24,
  channelStatistics: 0x25,
  version: 0x50,
  reset: 0x55,
  error: 0x90,
} as const;

export const DETECT = { question: 0x73, answer: 0x46 } as const;
/** In place of a value, it asks for the one in force. */
export const READ = 0xff;
/** From the host it orders a restart. From the RNode it announces one. */
export const RESET = 0xf8;

export const toDbm = (byte: number): number => byte - 157;

const ERRORS: Record<number, string> = {
  1: "The RNode could not start its radio. Check that the board covers this frequency, and that its firmware is for this board.",
  2: "The RNode could not transmit. Check its antenna and its power supply.",
  3: "The RNode's EEPROM is locked. Provision the board again with its maker's tool.",
  4: "The RNode's queue is full. Look for a signal that keeps the channel busy.",
  5: "The RNode is low on memory. Turn it off and on.",
  6: "The RNode's LoRa chip stopped answering. Check its power supply, and turn it off and on.",
};

/** After these the radio does not work until it is set up again. */
export const FATAL_ERRORS: Record<number, LinkFault> = { 1: "refused", 2: "other", 6: "stalled" };

export const explainError = (code: number): string =>
  ERRORS[code] ?? `The RNode reported error ${code}. Turn it off and on.`;
