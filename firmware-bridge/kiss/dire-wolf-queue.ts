import { frameAirMs } from "../../protocol/airtime.js";
import { ACCESS_MARGIN } from "../stream/air-estimate.js";
import type { ModemHost } from "../stream/modem.js";

/** Dire Wolf waits this long for a clear channel, and then drops the first frame of its queue. */
const WAIT_MS = 60_000;
const POLL_MS = 500;
const REPLY_MS = 5000;
const QUESTION = "TXBUF:";
const EMPTY = "TXBUF:0";

/** What Dire Wolf may still send. It can be asked, but it counts only frames with an AX.25 header. */
export class DireWolfQueue {
  /** Undefined if it cannot be asked. */
  mayHold: boolean | undefined;
  /** When the frames would be over if nothing kept them, and the airtime of those not yet known to have begun. */
  private framesEndAtMs = -Infinity;
  private queuedMs = 0;
  private reply: string | undefined;

  constructor(
    private readonly host: ModemHost,
    hasHeader: boolean,
  ) {
    this.mayHold = hasHeader ? false : undefined;
  }

  get drainedAtMs(): number {
    return this.framesEndAtMs + this.holdMs;
  }

  get holdMs(): number {
    const { keyUpMs, tailMs, accessMs } = this.host.traits;
    return keyUpMs + tailMs + (this.mayHold === undefined ? WAIT_MS + ACCESS_MARGIN * accessMs : 0);
  }

  given(frames: Uint8Array[]): void {
    this.queuedMs += frames.reduce((sum, frame) => sum + frameAirMs(this.host.traits, frame.length), 0);
    if (this.mayHold === undefined) return this.begun();
    this.mayHold = true;
    this.host.recheck();
  }

  hear(payload: Uint8Array): void {
    const text = Buffer.from(payload).toString("latin1");
    if (!text.startsWith(QUESTION)) return;
    this.reply = text;
    this.host.recognised();
  }

  /** Asks for as long as it may hold frames. `encode` makes a hardware command. */
  async watch(encode: (payload: Uint8Array) => Uint8Array): Promise<void> {
    const { host } = this;
    while (this.mayHold !== undefined) {
      if (!(await host.until(() => this.mayHold, WAIT_MS))) continue;
      await host.pause(POLL_MS);
      const { queuedMs } = this;
      this.reply = undefined;
      host.writeLocal(encode(Buffer.from(QUESTION)));
      const reply = await host.until(() => this.reply, REPLY_MS);
      if (reply !== EMPTY || queuedMs !== this.queuedMs) continue;
      this.mayHold = false;
      this.begun();
    }
  }

  /** A frame leaves the count when Dire Wolf turns it into sound, which can be long before it is on air. */
  private begun(): void {
    this.framesEndAtMs = Math.max(this.framesEndAtMs, performance.now()) + this.queuedMs;
    this.queuedMs = 0;
  }
}
