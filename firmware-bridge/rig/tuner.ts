import { LinkError } from "../link/link-error.js";
import type { RigSettings } from "./rig-settings.js";
import type { Rigctld } from "./rigctld.js";

/** Many radios tune in steps of this size. */
const STEP_HZ = 10;
const NUMBER = /^-?\d+(\.\d+)?$/;
/** Hamlib takes PKTFM, and reports it under this name. */
const ALIASES: Record<string, string> = { "fm-d": "pktfm" };

/** Sets a radio's frequency and mode, and reads them back. Hamlib reports success for some orders that it ignores. */
export class Tuner {
  constructor(
    private readonly server: Rigctld,
    private readonly settings: RigSettings,
  ) {}

  /** Resolves with a warning, if the radio has no filter of the width that was asked for. */
  async tune(): Promise<string | undefined> {
    const { frequencyHz, mode, passbandHz } = this.settings;
    // A radio may recall a band's last mode when it is tuned, and shift its dial when the mode changes.
    await this.setFrequency(frequencyHz);
    if (mode !== undefined) {
      const found = await this.readMode();
      if (found?.mode !== mode || found.passbandHz !== (passbandHz ?? found.passbandHz)) {
        await this.server.order(`set the mode ${mode}`, "M", mode.toUpperCase(), passbandHz ?? 0);
        await this.setFrequency(frequencyHz);
      }
    }
    await this.check("Check that the radio has that, and is neither locked nor transmitting.");
    const foundHz = passbandHz && (await this.readMode())?.passbandHz;
    if (!foundHz || foundHz === passbandHz) return undefined;
    return `The radio of ${this.server.name} has a passband of ${foundHz} Hz, and not ${passbandHz} Hz.`;
  }

  /** Rejects if the radio is not tuned as the settings say. */
  async check(advice: string): Promise<void> {
    const { frequencyHz, mode } = this.settings;
    const wrong = (found: string, wanted: string): LinkError =>
      new LinkError("refused", `The radio of ${this.server.name} is on ${found}, and not ${wanted}. ${advice}`);
    // Both are asked at once, so that neither follows an order to key.
    const [foundHz, found] = await Promise.all([frequencyHz && this.readFrequency(), mode && this.readMode()]);
    if (foundHz !== undefined && Math.abs(foundHz - frequencyHz!) >= STEP_HZ) {
      throw wrong(`${foundHz} Hz`, `${frequencyHz} Hz`);
    }
    if (found && found.mode !== mode) throw wrong(found.mode || "no mode", mode!);
  }

  /** Only if it differs, because a new frequency can start an antenna tuner. */
  private async setFrequency(hz: number | undefined): Promise<void> {
    if (hz === undefined || Math.abs(((await this.readFrequency()) ?? 0) - hz) < STEP_HZ) return;
    await this.server.order(`tune to ${hz} Hz`, "F", hz);
  }

  private async readFrequency(): Promise<number | undefined> {
    const answer = await this.server.ask("give the frequency", "f", NUMBER);
    return answer && Number(answer[0]);
  }

  private async readMode(): Promise<{ mode: string; passbandHz: number } | undefined> {
    const answer = await this.server.ask("give the mode", "m", /^[\w/ -]*$/, NUMBER);
    if (!answer) return undefined;
    const name = answer[0]!.toLowerCase();
    return { mode: ALIASES[name] ?? name, passbandHz: Number(answer[1]) };
  }
}
