import { checkTuning } from "../lora/lora-settings.js";
import { SettingError } from "../settings/setting-error.js";
import { streamFamily } from "../stream/stream-family.js";
import { MeshCoreModem } from "./meshcore-modem.js";
import { chipDbm, meshCoreSettings, type MeshCoreSettings } from "./meshcore-settings.js";
import { meshCoreTraits } from "./meshcore-timing.js";

/** The range of the commonest chip, the SX1262. */
const CHIP = { fromHz: 150_000_000, toHz: 960_000_000, leastDbm: -9, mostDbm: 22 };

export const meshcore = streamFamily({
  settings: meshCoreSettings,
  board: true,
  traits: (settings) => meshCoreTraits(settings),
  check(settings) {
    checkTuning(settings, meshCoreTraits(settings).bitRate);
    checkChip(settings);
  },
  modem: (settings, host) => new MeshCoreModem(settings, host),
});

/** The modem accepts and repeats any frequency and power, while a chip that cannot give them keeps its old ones. */
function checkChip(settings: MeshCoreSettings): void {
  const { frequencyHz, powerDbm, amplifierDb = 0 } = settings;
  if (frequencyHz < CHIP.fromHz || frequencyHz > CHIP.toHz) {
    throw new SettingError(
      ["frequencyHz"],
      `A MeshCore board covers at most ${CHIP.fromHz / 1e6} to ${CHIP.toHz / 1e6} MHz. Change frequencyHz.`,
    );
  }
  if (chipDbm(settings) >= CHIP.leastDbm && chipDbm(settings) <= CHIP.mostDbm) return;
  const range = `${CHIP.leastDbm + amplifierDb} to ${CHIP.mostDbm + amplifierDb} dBm`;
  throw new SettingError(
    ["powerDbm"],
    `With amplifierDb ${amplifierDb} a MeshCore board gives ${range}, not ${powerDbm}. Change powerDbm.`,
  );
}
