import { LinkError } from "../link/link-error.js";
import { packetMs, symbolMs, type Waveform } from "../lora/lora-airtime.js";
import { answerTo, COMMAND, REPORT } from "../kiss/meshcore-commands.js";
import { chipDbm, PACKET_BYTES, type MeshCoreSettings } from "./meshcore-settings.js";
import { meshCoreWaveform } from "./meshcore-timing.js";

/** Gives a command, and resolves with the argument of its answer. */
export type Ask = (command: number, argument?: Uint8Array, answer?: number) => Promise<Buffer>;

/** Boards that have an amplifier after the chip, by the names that their firmware gives. */
const AMPLIFIED = /Heltec (V4|T096|Tracker V2|.*Tower)|Station G\d|T-Beam 1W|RAK 3401|Meshnology W12|Ikoka.*3\ddBm/i;
/** The modem rounds an airtime down to whole milliseconds, and a symbol to whole microseconds. */
const AIRTIME_TOLERANCE = { ms: 2, share: 0.002 };

export function radioArgument({ frequencyHz, bandwidthHz, spreadingFactor, codingRate }: MeshCoreSettings): Buffer {
  const argument = Buffer.alloc(10);
  argument.writeUInt32LE(frequencyHz, 0);
  argument.writeUInt32LE(bandwidthHz, 4);
  argument.set([spreadingFactor, codingRate], 8);
  return argument;
}

/** A modem does not announce a restart, but reads back zeros until it is tuned again. */
export const isUntuned = (radio: Buffer): boolean => radio.every((byte) => byte === 0);

/** The modem sets the chip's power, and knows nothing of what follows the chip. */
export function checkAmplifier(board: string, { amplifierDb, powerDbm }: MeshCoreSettings): void {
  if (amplifierDb !== undefined || !AMPLIFIED.test(board)) return;
  throw new LinkError(
    "refused",
    `The board is a ${board}, whose amplifier would give far more than ${powerDbm} dBm, and can burn out. ` +
      "Set amplifierDb to the gain in its data sheet, or to 0 if it has no amplifier.",
  );
}

/** Tunes the radio, checks what it took, and resolves with what it will transmit. */
export async function tune(ask: Ask, settings: MeshCoreSettings): Promise<Waveform> {
  const [radio, power] = [radioArgument(settings), Buffer.of(chipDbm(settings) & 0xff)];
  await ask(COMMAND.setRadio, radio, REPORT.ok);
  await ask(COMMAND.setPower, power, REPORT.ok);
  await ask(COMMAND.setSignalReports, Buffer.of(1), answerTo(COMMAND.getSignalReports));
  if (!radio.equals(await ask(COMMAND.getRadio)) || !power.equals(await ask(COMMAND.getPower))) {
    throw new LinkError("refused", "The MeshCore modem did not keep its tuning. Check the cable and its power supply.");
  }
  const airtimeMs = async (bytes: number): Promise<number> =>
    (await ask(COMMAND.getAirtime, Buffer.of(bytes))).readUInt32LE();
  return waveformOf(settings, await airtimeMs(1), await airtimeMs(PACKET_BYTES));
}

/** The tuning that the modem reads back is only what it was told. Its airtimes come from what the chip accepted. */
function waveformOf(settings: MeshCoreSettings, shortestMs: number, longestMs: number): Waveform {
  const usual = meshCoreWaveform(settings);
  const expectedMs = packetMs(usual, PACKET_BYTES) - packetMs(usual, 1);
  if (Math.abs(longestMs - shortestMs - expectedMs) > AIRTIME_TOLERANCE.ms + AIRTIME_TOLERANCE.share * expectedMs) {
    const { bandwidthHz, spreadingFactor, codingRate } = settings;
    throw new LinkError(
      "refused",
      `The MeshCore modem's chip did not take bandwidthHz ${bandwidthHz}, spreadingFactor ${spreadingFactor} and ` +
        `codingRate ${codingRate}: a full packet takes ${longestMs} ms, not ${Math.floor(packetMs(usual, PACKET_BYTES))}. ` +
        "Choose values that this board supports.",
    );
  }
  // The preamble is the firmware's choice, and has changed between its versions.
  const extraSymbols = Math.ceil((shortestMs - packetMs(usual, 1)) / symbolMs(usual));
  return { ...usual, preambleSymbols: usual.preambleSymbols + Math.max(extraSymbols, 0) };
}
