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

/** The firmware takes any value for these, and moves it to one that the radio offers when it next starts. */
const ROUNDED_AT_BOOT = ["AIR_SPEED", "MIN_FREQ", "MAX_FREQ", "NUM_CHANNELS", "TXPOWER"];
/** For each link: the model, and what differed after a save and a restart. Saving that again would only wear the flash. */
const savedInVain = new WeakMap<SikSettings, string>();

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

  private async configure(): Promise<boolean> {
    const { at } = this;
    if (!(await at.enter())) return false;
    const [banner = ""] = await at.ask("ATI");
    this.host.learn({ model: banner.slice(0, MAX_MODEL_CHARACTERS) });
    const changes = await this.readChanges();
    if (savedInVain.get(this.radio) === JSON.stringify([banner, changes])) throw this.notKept(changes[0]!);
    if (changes.length > 0) {
      await this.save(changes);
      await at.leave("ATZ");
      if (!(await at.enter())) return false;
      const lost = await this.readChanges();
      if (lost[0]) {
        savedInVain.set(this.radio, JSON.stringify([banner, lost]));
        throw this.notKept(lost[0]);
      }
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
    const [wrong] = await this.readChanges();
    if (wrong) throw this.refusal(`has ${wrong.name}=${wrong.found} after being set to ${wrong.wanted}`);
    if (!(await this.at.order("AT&W"))) throw this.refusal("cannot save its registers");
  }

  private async readSignal(): Promise<void> {
    const [, rssi, noise] = (SIGNAL.exec((await this.at.ask("ATI7")).join(" ")) ?? []).map(Number);
    // 0 means that it has heard no other radio.
    this.host.learn({ ...(rssi ? { rssiDbm: inDbm(rssi) } : {}), ...(noise ? { noiseDbm: inDbm(noise) } : {}) });
  }

  private refusal(what: string): LinkError {
    return new LinkError("refused", `${this.host.name} ${what}. Check the link's settings against the radio's manual.`);
  }

  private notKept({ name, wanted, found }: Change): LinkError {
    const advice = ROUNDED_AT_BOOT.includes(name)
      ? `It rounds a value that it does not offer. Give the link ${found}, or another value from the radio's manual.`
      : "It does not keep what it saves. Replace it, and restart the gateway.";
    return new LinkError("refused", `${this.host.name} has ${name}=${found} after being set to ${wanted}. ${advice}`);
  }
}
