import type { ModemHost } from "../stream/modem.js";
import { uiHeader } from "./ax25.js";
import { KISS } from "./kiss-framing.js";

const IDLE_MS = 60_000;
const POLL_MS = 500;
const REPLY_MS = 5000;
/** Dire Wolf queues a frame for SPEECH like any other. In its turn it drops it unsent, unless it has a speech script. */
const MARKER = uiHeader("SPEECH", "WILCO");

/**
 * Finds out under EMCON whether Dire Wolf has finished. Its count of queued bytes leaves out frames with no AX.25 header,
 * and those that are going on air. So a marker is queued last, which leaves the count only after the transmitter is off.
 */
export class DireWolfQueue {
  mayHold = false;
  /** Undefined until the modem has been asked. */
  private isDireWolf: boolean | undefined;
  private isMarkerLast = false;
  private reply = "";

  /** `encode` makes a KISS frame for the link's radio port. */
  constructor(
    private readonly host: ModemHost,
    private readonly encode: (command: number, payload: Uint8Array) => Uint8Array,
  ) {}

  get notSilent(): string | undefined {
    if (!this.mayHold || this.isDireWolf !== false) return undefined;
    return "Its modem does not answer as Dire Wolf, and may still hold frames. Switch it off. For another modem, set direWolf to false.";
  }

  given(): void {
    this.mayHold = true;
    this.isMarkerLast = false;
    this.host.recheck();
  }

  hear(payload: Uint8Array): void {
    this.reply = Buffer.from(payload).toString("latin1");
  }

  /** Runs until the session ends. The first question comes before any silence, since only a known device gets one then. */
  async watch(): Promise<void> {
    const { host } = this;
    for (;;) {
      if (!(await host.until(() => this.mayHold && (host.silent || this.isDireWolf === undefined), IDLE_MS))) continue;
      this.isDireWolf = (await this.ask("TNC:", /DIREWOLF/)) !== undefined;
      if (!this.isDireWolf) continue;
      host.recognised();
      if (host.silent) await this.awaitMarker();
    }
  }

  private async awaitMarker(): Promise<void> {
    const { host } = this;
    host.writeLocal(this.encode(KISS.data, MARKER));
    this.isMarkerLast = true;
    while (this.isMarkerLast && this.mayHold) {
      await host.pause(POLL_MS);
      const reply = await this.ask("TXBUF:", /^TXBUF:/);
      if (reply === "TXBUF:0" && this.isMarkerLast) this.mayHold = false;
    }
  }

  private ask(question: string, answer: RegExp): Promise<string | undefined> {
    this.reply = "";
    this.host.writeLocal(this.encode(KISS.hardware, Buffer.from(question)));
    return this.host.until(() => answer.test(this.reply) && this.reply, REPLY_MS);
  }
}
