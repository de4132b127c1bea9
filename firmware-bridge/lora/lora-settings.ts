import { z } from "zod";
import { LIMITS } from "../../protocol/api/limits.js";
import { between, whole } from "../settings/kinds.js";
import { SettingError } from "../settings/setting-error.js";

const BANDWIDTHS = [7800, 10_400, 15_600, 20_800, 31_250, 41_700, 62_500, 125_000, 250_000, 500_000];
const A_BANDWIDTH = `one of ${BANDWIDTHS.join(", ")} hertz`;

const hertz = (why = ""): z.ZodNumber => whole(between(137_000_000, 1_020_000_000, "hertz", why));
const dbm = whole(between(0, 37, "dBm"));

/** How a LoRa board is tuned. */
export const tuning = {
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
};

export type Tuning = z.output<z.ZodObject<typeof tuning>>;

/** `bitRate` is what the board carries when it is tuned so. */
export function checkTuning(settings: Tuning, bitRate: number): void {
  checkRate(settings, bitRate);
  checkBand(settings);
}

function checkRate(settings: Tuning, bitRate: number): void {
  if (bitRate >= LIMITS.minBitRate) return;
  throw new SettingError(
    ["spreadingFactor"],
    `Spreading factor ${settings.spreadingFactor} at ${settings.bandwidthHz} Hz carries ${bitRate} bits a second, ` +
      `and a link needs ${LIMITS.minBitRate}. Lower spreadingFactor, or raise bandwidthHz.`,
  );
}

function checkBand({ band, frequencyHz, bandwidthHz, powerDbm }: Tuning): void {
  if (!band) return;
  const [fromHz, toHz] = [frequencyHz - bandwidthHz / 2, frequencyHz + bandwidthHz / 2];
  if (fromHz < band.fromHz || toHz > band.toHz) {
    throw new SettingError(
      ["frequencyHz"],
      `This channel runs from ${fromHz / 1e6} to ${toHz / 1e6} MHz, and the profile's limits are for ` +
        `${band.fromHz / 1e6} to ${band.toHz / 1e6} MHz. Change frequencyHz or bandwidthHz, or use a profile for that band.`,
    );
  }
  if (powerDbm > band.maxPowerDbm) {
    throw new SettingError(["powerDbm"], `This band allows ${band.maxPowerDbm} dBm, not ${powerDbm}. Lower powerDbm.`);
  }
}
