import { z } from "zod";
import { between, mtu, whole } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";
import { PACKET_BYTES } from "./lora-airtime.js";

/** One less than two packets hold: an RNode follows a second packet that is full with a third that is empty. */
const MAX_MTU = 2 * PACKET_BYTES - 1;
const BANDWIDTHS = [7800, 10_400, 15_600, 20_800, 31_250, 41_700, 62_500, 125_000, 250_000, 500_000];
const A_BANDWIDTH = `one of ${BANDWIDTHS.join(", ")} hertz`;

const hertz = (why = ""): z.ZodNumber => whole(between(137_000_000, 1_020_000_000, "hertz", why));
const dbm = whole(between(0, 37, "dBm"));

export const rnodeSettings = z.strictObject({
  driver: z.literal("rnode"),
  device: radio.device,
  tcp: radio.tcp,
  baud: radio.baud,
  frequencyHz: hertz("one that you may use where you are, with 869.525 MHz written as 869525000").describe(
    "Centre of the channel. It has no default, since what is legal depends on the place. The same on every station.",
  ),
  bandwidthHz: z
    .number(A_BANDWIDTH)
    .refine((hz) => BANDWIDTHS.includes(hz), A_BANDWIDTH)
    .describe(`Width of the channel: ${A_BANDWIDTH}. The same on every station.`),
  spreadingFactor: whole(between(7, 12, "as a spreading factor")).describe(
    "Each step up reaches further and nearly doubles the airtime. The same on every station.",
  ),
  codingRate: whole(between(5, 8, "for the rates 4/5 to 4/8")).describe(
    "Bits sent for every 4 of data. More survives more interference.",
  ),
  powerDbm: dbm.describe("Power at the antenna socket. Most boards stop at 17 or 22."),
  band: z
    .strictObject(
      {
        fromHz: hertz().describe("Lower edge of the band."),
        toHz: hertz().describe("Upper edge of the band."),
        maxPowerDbm: dbm.describe("Most power allowed in it."),
      },
      "a section, such as {fromHz: 868000000, toHz: 868600000, maxPowerDbm: 14}",
    )
    .optional()
    .describe("The band that dutyCycle is meant for. A channel or a power outside it is refused."),
  mtu: mtu(MAX_MTU).describe(
    `Largest frame in bytes. Above ${PACKET_BYTES} it takes two packets, and both must arrive.`,
  ),
  maxBurstMs: radio.maxBurstMs,
  dutyCycle: radio.dutyCycle,
});

export type RNodeSettings = z.output<typeof rnodeSettings>;
