import { LinkError } from "../link/link-error.js";
import type { ModemHost } from "../stream/modem.js";

/** The radio wants a second of silence on each side of "+++". */
const GUARD_MS = 1200;
const ANSWER_MS = 2000;
/** Answers to ATI end with no OK, only with a pause. */
const ANSWER_GAP_MS = 300;
const LEAVE_MS = 100;
const REBOOT_MS = 2000;
const MAX_TEXT = 8192;
const KIND = "a SiK radio";

/** The command mode of a SiK radio. */
export class AtConsole {
  /** `calling`: data still arrives, and the radio's OK will come in the midst of it. */
  mode: "data" | "calling" | "command" = "data";
  private text = "";

  constructor(
    private readonly host: ModemHost,
    private readonly entered: () => void,
  ) {}

  hear(bytes: Uint8Array): void {
    if (this.mode !== "data") this.text = (this.text + Buffer.from(bytes).toString("latin1")).slice(-MAX_TEXT);
  }

  /** Resolves with false under EMCON, since the plus signs go on air. */
  async enter(): Promise<boolean> {
    for (const isLastTry of [false, true]) {
      await this.host.pause(GUARD_MS);
      this.text = "";
      if (!this.host.writeOnAir(Buffer.from("+++"))) return false;
      this.mode = "calling";
      if (await this.host.until(() => this.text.includes("OK\r\n"), GUARD_MS + ANSWER_MS)) {
        this.mode = "command";
        this.host.recognised();
        this.entered();
        return true;
      }
      if (isLastTry || !this.text.endsWith("+++")) break;
      // An echo: it was left in command mode, perhaps with changes that were never saved.
      this.mode = "data";
      if (!this.host.writeOnAir(Buffer.from("\rATZ\r"))) return false;
      this.mode = "command";
      await this.host.pause(REBOOT_MS);
      this.mode = "data";
    }
    throw this.host.noAnswer(KIND);
  }

  /** The lines of the answer, without the echo. */
  async ask(command: "ATI" | "ATI5" | "ATI7"): Promise<string[]> {
    this.write(command);
    if (!(await this.host.until(() => this.lines(command).length > 0, ANSWER_MS))) throw this.fellSilent();
    const dueAtMs = performance.now() + 5 * ANSWER_MS;
    for (let seen = ""; seen !== this.text && performance.now() < dueAtMs;) {
      seen = this.text;
      await this.host.pause(ANSWER_GAP_MS);
    }
    return this.lines(command);
  }

  /** Whether the radio said OK. */
  async order(command: `ATS${number}=${number}` | "AT&W"): Promise<boolean> {
    this.write(command);
    const verdict = await this.host.until(() => /\b(OK|ERROR)\r\n/.exec(this.text)?.[1], ANSWER_MS);
    if (verdict === undefined) throw this.fellSilent();
    return verdict === "OK";
  }

  /** ATO goes back to data. ATZ does so by a restart, which drops what was not saved. */
  async leave(command: "ATO" | "ATZ"): Promise<void> {
    this.write(command);
    await this.host.until(() => this.text.includes(`${command}\r\n`), LEAVE_MS);
    if (command === "ATZ") await this.host.pause(REBOOT_MS);
    this.mode = "data";
  }

  private write(command: string): void {
    this.text = "";
    this.host.writeLocal(Buffer.from(`${command}\r`));
  }

  private lines(command: string): string[] {
    const whole = this.text.split("\n").slice(0, -1);
    return whole.map((line) => line.replace(/[^ -~]/g, "").trim()).filter((line) => line !== "" && line !== command);
  }

  /** It may have restarted, and would then put further commands on the air. */
  private fellSilent(): LinkError {
    this.mode = "data";
    return new LinkError(
      "mute",
      `${this.host.name} stopped answering during its set-up. Check its power and the cable.`,
    );
  }
}
