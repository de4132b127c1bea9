import { LIMITS } from "../../protocol/api/limits.js";
import { SettingError } from "../settings/setting-error.js";
import { radioTraits } from "../stream/radio-settings.js";
import { streamFamily } from "../stream/stream-family.js";
import { cobsOverhead } from "../transparent/cobs-framing.js";
import { SikModem } from "./sik-modem.js";
import { sikSettings, wantedRegisters, type SikSettings } from "./sik-settings.js";

/** The two radios share the air in alternate slots, and each packet has a header. */
const FED_SHARE = 0.4;

const NOT_BY_NAME = new Map([
  ["FORMAT", "It cannot be written."],
  ["SERIAL_SPEED", "Changing it would cut the radio off. Set baud to the speed that the radio has."],
  ["MAVLINK", "It must be 0, or the radio would mix its own reports into the data."],
  ["AIR_SPEED", "Use airSpeed."],
  ["ECC", "Use ecc."],
  ["NETID", "Use netId."],
  ["TXPOWER", "Use txPowerDbm."],
]);

function airBitRate(settings: SikSettings): number {
  const percent = Math.min(wantedRegisters(settings).get("DUTY_CYCLE") ?? 100, 100);
  return (settings.airSpeed * 10 * percent) / (settings.ecc ? 2 : 1);
}

export const sik = streamFamily({
  settings: sikSettings,
  modem: (settings, host) => new SikModem(settings, host),
  transmitsByItself: () => "A SiK radio transmits by itself, to stay in step with the other. Switch it off.",

  traits(settings) {
    const framingBytes = cobsOverhead(settings.mtu);
    const bitRate = settings.bitRate ?? Math.round(FED_SHARE * airBitRate(settings));
    return radioTraits({ ...settings, bitRate, bitsPerByte: 8, framingBytes, tailMs: 0 }, framingBytes);
  },

  check(settings) {
    for (const name of Object.keys(settings.registers)) {
      const why = NOT_BY_NAME.get(name.toUpperCase());
      if (why) throw new SettingError(["registers", name], `${name} cannot be set under registers. ${why}`);
    }
    const air = airBitRate(settings);
    if (FED_SHARE * air < LIMITS.minBitRate) {
      throw new SettingError(
        ["registers"],
        `This leaves under ${LIMITS.minBitRate} bit/s for data. Raise DUTY_CYCLE or airSpeed.`,
      );
    }
    if ((settings.bitRate ?? 0) >= air / 2) {
      throw new SettingError(
        ["bitRate"],
        `Each radio has the air for half of the time, so bitRate must be below ${air / 2}. Lower it, or raise airSpeed.`,
      );
    }
  },
});
