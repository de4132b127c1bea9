import { z } from "zod";
import type { DutyLimit, LinkTraits } from "../../protocol/airtime.js";
import { tunedRig, type RigSettings } from "../rig/rig-settings.js";
import { address, between, bitRate, delayMs, flag, HOUR_MS, MINUTE_MS, mtu, whole } from "../settings/kinds.js";

export const MAX_RADIO_MTU = 16_384;
/** 8N1: a start bit, eight of data and a stop bit. */
export const CABLE_BITS_PER_BYTE = 10;
const PORT_PATH = "the path of a serial port, such as /dev/ttyUSB0";

/** Settings that most radios have. A family takes those that apply to it. */
export const radio = {
  device: z.string(PORT_PATH).min(1, PORT_PATH).optional().describe("The serial port. Give this or tcp."),
  tcp: address.optional().describe("HOST:PORT of a modem on the network. Give this or device."),
  baud: whole(between(110, 12_000_000, "baud")).describe("Speed of the serial port (8N1, no flow control)."),
  rts: z
    .enum(["low", "high"], "low or high")
    .optional()
    .describe(
      "RTS where it keys nothing. high: for a modem with hardware flow control, or an ESP32 board. Unset: low.",
    ),
  mtu: mtu(MAX_RADIO_MTU).describe("Largest frame in bytes, before the driver's framing."),
  bitRate: bitRate.describe("Bits a second on air."),
  bitsPerByte: between(8, 32, "bits").describe("What a byte costs on air: 10 with start and stop bits."),
  framingBytes: whole(between(0, 1024, "bytes")).describe("Bytes that the radio adds to each frame on air."),
  keyUpMs: delayMs.describe("Time from keying the transmitter to the first data, preamble included."),
  tailMs: delayMs.describe("Time that the transmitter stays keyed after the last data."),
  maxBurstMs: between(100, 10 * MINUTE_MS, "milliseconds")
    .optional()
    .describe("Longest transmission before others get a turn. Unset: 10 s, or more where a turn costs much."),
  dutyCycle: z
    .strictObject(
      {
        percent: between(0.001, 100, "percent").describe("Share of each window that this station may transmit for."),
        windowMs: between(1000, 24 * HOUR_MS, "milliseconds")
          .default(HOUR_MS)
          .describe("Length of the window."),
      },
      "a section, such as {percent: 1}",
    )
    .optional()
    .describe("A legal or thermal limit on airtime."),
  rig: tunedRig,
  transmitsByItself: flag
    .optional()
    .describe(
      "Whether the device also transmits unasked: an ID, a beacon or another program's traffic. EMCON then names it as not silent.",
    ),
};

export type CommonRadioSettings = z.output<z.ZodObject<typeof radio>>;

/** How a radio is attached. */
export type Cable = Partial<Pick<CommonRadioSettings, "device" | "baud" | "rts" | "tcp">> & { rig?: RigSettings };

/** For a radio with no carrier sense and no interleaver. `cableFramingBytes` go with each frame on the cable. */
export function radioTraits(
  settings: CommonRadioSettings,
  cableFramingBytes: number,
  eachFrame?: DutyLimit["eachFrame"],
): LinkTraits {
  const { mtu, bitsPerByte, framingBytes, keyUpMs, tailMs, maxBurstMs, dutyCycle } = settings;
  const cableBytesPerSecond = settings.tcp === undefined ? settings.baud / CABLE_BITS_PER_BYTE : Infinity;
  return {
    medium: "radio",
    mtu,
    bitRate: Math.min(settings.bitRate, cableBytesPerSecond * bitsPerByte),
    bitsPerByte,
    framingBytes,
    keyUpMs,
    tailMs,
    blockMs: 0,
    carrierSense: false,
    accessMs: 0,
    cableMs: ((mtu + cableFramingBytes) * 1000) / cableBytesPerSecond,
    maxBurstMs,
    ...(dutyCycle && {
      dutyCycle: {
        share: dutyCycle.percent / 100,
        windowMs: dutyCycle.windowMs,
        radio: settings.device ?? settings.tcp,
        eachFrame,
      },
    }),
  };
}
