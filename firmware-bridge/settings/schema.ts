import { z } from "zod";
import { LIMITS } from "../../protocol/api/limits.js";
import { parseAddress, parseGroup } from "../address.js";

// Each error text completes "It must be ...".

export const MAX_RADIO_MTU = 16_384;
const MAX_DATAGRAM = 65_507;
const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

function between(least: number, most: number, unit: string, why = ""): z.ZodNumber {
  const error = `from ${least} to ${most} ${unit}${why && `: ${why}`}`;
  return z.number(`a plain number, ${error}`).min(least, error).max(most, error);
}

const whole = (range: z.ZodNumber): z.ZodNumber => range.int("a whole number");
const delayMs = between(0, MINUTE_MS, "milliseconds");
const mtu = (most: number): z.ZodNumber =>
  whole(between(LIMITS.minMtu, most, "bytes", "a frame must hold its seal and some data, and fit the link"));
const bitRate = between(LIMITS.minBitRate, 1e11, "bits a second", "on a slower link one frame takes minutes");

const HOST_AND_PORT = 'a host and a port from 1 to 65535, such as 192.0.2.1:4700, radio.local:4700 or "[::1]:4700"';
const address = z.string(HOST_AND_PORT).refine((text) => parseAddress(text) !== undefined, HOST_AND_PORT);
const GROUP_AND_PORT =
  'a multicast group and a port, such as 239.255.47.1:4747, or "[ff02::4747%eth0]:4747" with its interface';
const PORT_PATH = "the path of a serial port, such as /dev/ttyUSB0";

const radio = {
  device: z.string(PORT_PATH).min(1, PORT_PATH).optional().describe("The serial port. Give this or tcp."),
  tcp: address.optional().describe("HOST:PORT of a modem on the network. Give this or device."),
  baud: whole(between(110, 12_000_000, "baud")).describe("Speed of the serial port (8N1, no flow control)."),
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
        windowMs: between(1000, 24 * HOUR_MS, "milliseconds").default(HOUR_MS),
      },
      "a section, such as {percent: 1}",
    )
    .optional()
    .describe("A legal or thermal limit on airtime."),
};

/** Every setting of a link, by driver. */
export const SETTINGS = {
  kiss: z.strictObject({
    driver: z.literal("kiss"),
    ...radio,
    persistence: between(0.004, 1, "as a chance", "at 0 the modem would never transmit").describe(
      "Chance that the modem takes a clear slot.",
    ),
    slotMs: between(0, 2550, "milliseconds", "KISS sends it as one byte of 10 ms units").describe(
      "Time between the modem's tries for a clear channel.",
    ),
  }),
  transparent: z.strictObject({
    driver: z.literal("transparent"),
    ...radio,
    blockMs: delayMs.describe("Length of the modem's interleaver block. 0 for none."),
  }),
  udp: z.strictObject({
    driver: z.literal("udp"),
    listen: address.optional().describe("HOST:PORT on this box. Without it the link only calls out, from any port."),
    multicast: z
      .string(GROUP_AND_PORT)
      .refine((text) => parseGroup(text) !== undefined, GROUP_AND_PORT)
      .optional()
      .describe("GROUP:PORT on which stations on one network find each other. Unset: off."),
    peers: z
      .array(address, "a list, such as [192.0.2.1:4700, 192.0.2.2:4700]")
      .max(LIMITS.stations, `a list of at most ${LIMITS.stations}`)
      .default([])
      .describe("HOST:PORT of the other stations."),
    mtu: mtu(MAX_DATAGRAM).describe("Largest datagram in bytes, without IP and UDP headers."),
    bitRate: bitRate.describe("Bits a second that the network can carry."),
  }),
};

export type Driver = keyof typeof SETTINGS;
export type KissSettings = z.output<typeof SETTINGS.kiss>;
export type TransparentSettings = z.output<typeof SETTINGS.transparent>;
export type UdpSettings = z.output<typeof SETTINGS.udp>;
export type RadioSettings = KissSettings | TransparentSettings;
export type LinkSettings = RadioSettings | UdpSettings;

export const DRIVERS = Object.keys(SETTINGS) as Driver[];
