import { burstAirMs, frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import { SettingError } from "../settings/setting-error.js";
import { radioTraits } from "../stream/radio-settings.js";
import { streamFamily } from "../stream/stream-family.js";
import { ANSWERS_BY_ITSELF, CLOCKS_MAY_DIFFER } from "./reasons.js";
import { SisClient } from "./sis-client.js";
import { stanag5066Settings, type Stanag5066Settings } from "./stanag5066-settings.js";

function traits(settings: Stanag5066Settings): LinkTraits {
  const { accessMs, blockMs } = settings;
  return {
    ...radioTraits({ ...settings, baud: Infinity }, 0, { stretch: 1, extraMs: 0 }),
    carrierSense: true,
    accessMs,
    blockMs,
  };
}

export const stanag5066 = streamFamily({
  settings: stanag5066Settings,
  traits,
  perStation: ({ peer }) => (peer === undefined ? [] : ["peer"]),
  transmitsByItself: ({ arq }) => (arq ? ANSWERS_BY_ITSELF : undefined),
  adviceIfUnheard: CLOCKS_MAY_DIFFER,
  check(settings) {
    checkArq(settings);
    checkTtl(settings);
  },
  modem: (settings, host) => new SisClient(settings, host),
});

function checkArq({ arq, peer, dutyCycle }: Stanag5066Settings): void {
  if (arq && peer === undefined) {
    throw new SettingError(["arq"], "ARQ runs between two stations, not to a group. Set peer, or set arq to false.");
  }
  if (arq && dutyCycle) {
    throw new SettingError(
      ["arq"],
      "With arq the server repeats and acknowledges frames unseen, so dutyCycle cannot be kept. Remove one of them.",
    );
  }
}

function checkTtl(settings: Stanag5066Settings): void {
  const link = traits(settings);
  const leastMs = Math.ceil(link.accessMs + burstAirMs(link, 2 * frameAirMs(link, link.mtu)));
  if (settings.ttlMs >= leastMs) return;
  throw new SettingError(
    ["ttlMs"],
    `A full frame that waits behind another takes ${leastMs} ms at this bitRate, and would expire. Raise ttlMs, or lower mtu.`,
  );
}
