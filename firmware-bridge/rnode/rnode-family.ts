import { LIMITS } from "../../protocol/api/limits.js";
import { SettingError } from "../settings/setting-error.js";
import { radioTraits } from "../stream/radio-settings.js";
import { streamFamily } from "../stream/stream-family.js";
import { airtimeLine, symbolMs } from "./lora-airtime.js";
import { RNodeModem } from "./rnode-modem.js";
import { rnodeSettings, type RNodeSettings } from "./rnode-settings.js";

/** Two delimiters and the command byte. */
const CABLE_BYTES = 3;
/** On a clear channel an RNode waits two slots, and then up to fourteen more by chance. */
const ACCESS_SLOTS = 9;

const slotMs = (settings: RNodeSettings): number => Math.min(Math.max(12 * symbolMs(settings), 24), 100);

export const rnode = streamFamily({
  settings: rnodeSettings,
  traits(settings) {
    // Every packet has its own preamble, so a burst costs nothing beyond its frames.
    const air = { ...airtimeLine(settings, settings.mtu), keyUpMs: 0, tailMs: 0 };
    const accessMs = ACCESS_SLOTS * slotMs(settings);
    return { ...radioTraits({ ...settings, ...air }, CABLE_BYTES), carrierSense: true, accessMs };
  },
  check(settings) {
    checkRate(settings);
    checkBand(settings);
  },
  modem: (settings, host) => new RNodeModem(settings, host),
});

function checkRate(settings: RNodeSettings): void {
  const { bitRate } = airtimeLine(settings, settings.mtu);
  if (bitRate >= LIMITS.minBitRate) return;
  throw new SettingError(
    ["spreadingFactor"],
    `Spreading factor ${settings.spreadingFactor} at ${settings.bandwidthHz} Hz carries ${bitRate} bits a second, ` +
      `and a link needs ${LIMITS.minBitRate}. Lower spreadingFactor, or raise bandwidthHz.`,
  );
}

function checkBand({ band, frequencyHz, bandwidthHz, powerDbm }: RNodeSettings): void {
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
