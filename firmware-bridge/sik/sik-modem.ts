import { LinkError } from "../link/link-error.js";
import type { ModemHost } from "../stream/modem.js";
import { TransparentModem } from "../transparent/transparent-modem.js";
import { AtConsole } from "./at-console.js";
import { wantedRegisters, type SikSettings } from "./sik-settings.js";

const REGISTER = /\bS(\d{1,2}):\s*([\w/]+)[^=]*=\s*(\d+)/;
const SIGNAL = /RSSI: *(\d+)\/\d+ +L\/R noise: *(\d+)\//;
const MAX_MODEL_CHARACTERS = 60;

interface Change {
  name: string;
  number: number;
  wanted: number;
  found: number;
}

const inDbm = (level: number): number => Math.round(level / 1.9 - 127);

/** A SiK or RFD900 radio: a transparent radio that is first set up with AT commands. */
export class SikModem extends TransparentModem {
  private readonly at: AtConsole;

  constructor(
    private readonly radio: SikSettings,
    host: ModemHost,
  ) {
    const { keyUpMs, bufferBytes } = radio;
    const plain = { tailMs: 0, blockMs: 0, endBits: 0, leadInBytes: 0, framingBytes: 0, ctsTimeoutMs: 0, dcd: false };
    super({ ...plain, keying: "data", keyUpMs, bufferBytes }, host);
    // What came since the last frame was the radio's answer to the plus signs.
    this.at = new AtConsole(host, () => this.splitter.discard());
    if (host.silent) this.warnOfBeacons();
  }

  async setUpAloud(): Promise<boolean> {
    try {
      return await this.configure();
    } catch (error) {
      if (this.at.mode === "command") await this.at.leave("ATZ");
      throw error;
    }
  }

  override hear(bytes: Uint8Array): number {
    this.at.hear(bytes);
    return this.at.mode === "command" ? 0 : super.hear(bytes);
  }

  override silence(on: boolean): void {
    super.silence(on);
    if (on) this.warnOfBeacons();
  }

  private async configure(): Promise<boolean> {
    const { at } = this;
    if (!(await at.enter())) return false;
    const [banner = ""] = await at.ask("ATI");
    this.host.learn({ model: banner.slice(0, MAX_MODEL_CHARACTERS) });
    const changes = await this.readChanges();
    if (changes.length > 0) {
      await this.save(changes);
      await at.leave("ATZ");
      if (!(await at.enter())) return false;
      await this.verify();
    }
    // Command mode loses whatever arrives, so the signal is read only now.
    await this.readSignal();
    await at.leave("ATO");
    return true;
  }

  /** By name, since the numbers differ between firmwares. */
  private async readChanges(): Promise<Change[]> {
    const registers = new Map<string, { number: number; found: number }>();
    for (const line of await this.at.ask("ATI5")) {
      const [, number, name, value] = REGISTER.exec(line) ?? [];
      if (name) registers.set(name.toUpperCase(), { number: Number(number), found: Number(value) });
    }
    if (registers.size === 0) {
      throw new LinkError(
        "garbled",
        `${this.host.name} takes AT commands, but lists no SiK registers. Check the profile.`,
      );
    }
    return [...wantedRegisters(this.radio)].flatMap(([name, wanted]) => {
      const register = registers.get(name);
      if (register) return register.found === wanted ? [] : { name, wanted, ...register };
      // A firmware without one of these features has it off.
      if (wanted === 0 && (name === "ECC" || name === "MAVLINK")) return [];
      throw this.refusal(`has no register ${name}. It has ${[...registers.keys()].join(", ")}`);
    });
  }

  private async save(changes: Change[]): Promise<void> {
    for (const { name, number, wanted } of changes) {
      if (!(await this.at.order(`ATS${number}=${wanted}`))) throw this.refusal(`refuses ${name}=${wanted}`);
    }
    // Before saving too, so that retries of a value that it will not keep do not wear its flash.
    await this.verify();
    if (!(await this.at.order("AT&W"))) throw this.refusal("cannot save its registers");
  }

  private async verify(): Promise<void> {
    const [wrong] = await this.readChanges();
    if (wrong) throw this.refusal(`has ${wrong.name}=${wrong.found} after being set to ${wrong.wanted}`);
  }

  private async readSignal(): Promise<void> {
    const [, rssi, noise] = (SIGNAL.exec((await this.at.ask("ATI7")).join(" ")) ?? []).map(Number);
    // 0 means that it has heard no other radio.
    this.host.learn({ ...(rssi ? { rssiDbm: inDbm(rssi) } : {}), ...(noise ? { noiseDbm: inDbm(noise) } : {}) });
  }

  private refusal(what: string): LinkError {
    return new LinkError("refused", `${this.host.name} ${what}. Check the link's settings against the radio's manual.`);
  }

  private warnOfBeacons(): void {
    this.host.warn(
      `${this.host.name} gets no data under EMCON, but a SiK radio transmits by itself. For real silence, switch it off.`,
    );
  }
}
