import { LinkError } from "../link/link-error.js";
import type { ModemHost } from "../stream/modem.js";
import type { Lines } from "../stream/port.js";
import { isKeyedByHost, type TransparentSettings } from "./transparent-settings.js";

export type KeyerSettings = Pick<
  TransparentSettings,
  | "keying"
  | "rig"
  | "keyUpMs"
  | "tailMs"
  | "blockMs"
  | "endBits"
  | "leadInBytes"
  | "framingBytes"
  | "ctsTimeoutMs"
  | "bufferBytes"
  | "maxKeyDownMs"
>;

/** Alternate ones and zeros, on which a receiver finds the bit rate soonest. */
export const LEAD_IN = 0x55;
const MAX_QUEUED_BYTES = 64 * 1024;
const POLL_MS = 5;
/** A USB adapter sends its bytes this much later than it takes them. */
export const ADAPTER_MS = 20;
/** Between key-ups, so that the radio really unkeys. */
const REST_MS = 50;
/** How long a radio stays keyed for a write that is overdue. */
const OVERDUE_MS = 200;
const ROUNDING_MS = 1e-6;

/** One key-up. These radios do not say what they have sent, so it is reckoned from the air rate. */
interface KeyUp {
  limitAtMs: number;
  firstBitAtMs: number;
  /** When all that was written will have been sent. */
  dryAtMs: number;
}

/** Keys a transparent radio, feeds it no faster than its buffer empties, and unkeys it. */
export class Keyer {
  busy = false;
  private queue: Uint8Array[] = [];
  private untakenWrites = 0;
  private restUntilMs = -Infinity;
  /** Set by EMCON, until the present key-up is over. */
  private cancelled = false;

  constructor(
    private readonly settings: KeyerSettings,
    private readonly host: ModemHost,
  ) {}

  /** `frames` are encoded. */
  send(frames: Uint8Array[]): void {
    const { leadInBytes, bufferBytes, maxKeyDownMs } = this.settings;
    if (!this.keyLine && leadInBytes === 0 && bufferBytes === undefined && maxKeyDownMs === undefined) {
      return void this.host.writeOnAir(Buffer.concat(frames));
    }
    if (this.queue.reduce((sum, frame) => sum + frame.length, 0) > MAX_QUEUED_BYTES) return;
    this.queue.push(...frames);
    this.host.recheck();
    if (!this.busy) void this.run();
  }

  /** What the radio has been given still goes out. */
  cancel(): void {
    this.queue = [];
    this.cancelled = this.busy;
    this.host.recheck();
  }

  private get keyLine(): Lines | undefined {
    return isKeyedByHost(this.settings) ? this.host.lines : undefined;
  }

  /** From its first byte to its first data on air, for a modem that is keyed by data. */
  private get preambleMs(): number {
    return this.settings.keying === "data" ? this.settings.keyUpMs : 0;
  }

  private get byteMs(): number {
    return (this.host.traits.bitsPerByte * 1000) / this.host.traits.bitRate;
  }

  private async run(): Promise<void> {
    this.busy = true;
    try {
      while (this.queue.length > 0) {
        if (performance.now() < this.restUntilMs) await this.doze(this.restUntilMs);
        this.cancelled = false;
        if (this.queue.length > 0) await this.transmitWatched();
      }
    } catch (error) {
      // Losing the port closes it, which unkeys the radio and throws away what it holds.
      this.host.lost(error);
    }
    this.busy = false;
  }

  /** Ends a key-up that hangs in a call to the port. */
  private async transmitWatched(): Promise<void> {
    const { maxKeyDownMs } = this.settings;
    if (!this.keyLine || maxKeyDownMs === undefined) return this.transmit();
    const watchdog = setTimeout(() => this.host.lost(this.stalled()), maxKeyDownMs + OVERDUE_MS).unref();
    await this.transmit().finally(() => clearTimeout(watchdog));
  }

  private stalled(): LinkError {
    return new LinkError("stalled", `${this.host.name} stopped taking data. Check the cable, and restart the modem.`);
  }

  private async transmit(): Promise<void> {
    const { keyUpMs, maxKeyDownMs = Infinity } = this.settings;
    const { keyLine } = this;
    const keyedAtMs = performance.now();
    const limitAtMs = keyedAtMs + maxKeyDownMs;
    if (keyLine) await this.key(keyLine, keyedAtMs, limitAtMs);
    const firstBitAtMs = Math.max(keyedAtMs + keyUpMs, performance.now() + this.preambleMs);
    const keyUp = { limitAtMs, firstBitAtMs, dryAtMs: firstBitAtMs };
    await this.feed(keyUp);
    if (keyUp.dryAtMs > firstBitAtMs) await this.doze(Math.min(this.endAtMs(keyUp, 0), limitAtMs));
    if (keyLine) await this.unkey(keyLine, limitAtMs);
    this.restUntilMs = performance.now() + REST_MS;
  }

  private async key(lines: Lines, keyedAtMs: number, limitAtMs: number): Promise<void> {
    const { keying, keyUpMs, ctsTimeoutMs, rig } = this.settings;
    await lines.key(true);
    if (rig?.keying) return this.doze(keyedAtMs + rig.leadMs, () => this.cancelled);
    if (keying === "rts") return this.doze(performance.now() + keyUpMs, () => this.cancelled);
    const dueAtMs = Math.min(keyedAtMs + keyUpMs + ctsTimeoutMs, limitAtMs - POLL_MS);
    while (!this.cancelled && !(await lines.cts())) {
      if (performance.now() >= dueAtMs) {
        throw new LinkError(
          "stalled",
          `${this.host.name} did not raise CTS when keyed. Check the radio's power and the cable, or set keying: rts.`,
        );
      }
      await this.host.pause(POLL_MS);
    }
  }

  /** Frames that come before the radio runs dry join the key-up, as far as its limit allows. */
  private async feed(keyUp: KeyUp): Promise<void> {
    let leadIn: Uint8Array = Buffer.alloc(this.settings.leadInBytes, LEAD_IN);
    while (!this.cancelled) {
      const isFirst = keyUp.dryAtMs === keyUp.firstBitAtMs;
      const { frames, airMs } = this.takeWhatFits(keyUp, leadIn.length * this.byteMs);
      if (frames.length === 0) {
        // A key-up that came too late for even one frame must not be repeated without end.
        if (isFirst) this.queue.shift();
        return;
      }
      await this.write(keyUp, Buffer.concat([leadIn, ...frames]), airMs);
      leadIn = new Uint8Array();
      await this.doze(keyUp.dryAtMs, () => this.cancelled || this.queue.length > 0);
      if (performance.now() >= keyUp.dryAtMs) return;
    }
  }

  private takeWhatFits(keyUp: KeyUp, leadInMs: number): { frames: Uint8Array[]; airMs: number } {
    let airMs = leadInMs;
    let count = 0;
    for (const frame of this.queue) {
      const frameMs = (frame.length + this.settings.framingBytes) * this.byteMs;
      if (this.endAtMs(keyUp, airMs + frameMs) > keyUp.limitAtMs) break;
      airMs += frameMs;
      count++;
    }
    return { frames: this.queue.splice(0, count), airMs };
  }

  private async write(keyUp: KeyUp, bytes: Uint8Array, airMs: number): Promise<void> {
    const { bufferBytes = Infinity } = this.settings;
    const byteMs = airMs / bytes.length;
    for (let at = 0; at < bytes.length && !this.cancelled;) {
      const nowMs = performance.now();
      if (nowMs > keyUp.dryAtMs && keyUp.dryAtMs > keyUp.firstBitAtMs) {
        // This box was late. A radio that is keyed by data has unkeyed, and takes its time again.
        keyUp.dryAtMs = nowMs + this.preambleMs;
        if (this.endAtMs(keyUp, (bytes.length - at) * byteMs) > keyUp.limitAtMs) return;
      }
      const heldBytes = Math.ceil((keyUp.dryAtMs - Math.max(nowMs, keyUp.firstBitAtMs)) / byteMs);
      const piece = bytes.subarray(at, at + Math.max(bufferBytes - Math.max(heldBytes, 0), 0));
      if (piece.length > 0 && this.host.writeOnAir(piece, () => this.taken())) this.untakenWrites++;
      keyUp.dryAtMs += piece.length * byteMs;
      at += piece.length;
      if (at < bytes.length) await this.doze(keyUp.dryAtMs - (bufferBytes / 2) * byteMs, () => this.cancelled);
    }
  }

  private taken(): void {
    this.untakenWrites--;
    this.host.recheck();
  }

  private async unkey(lines: Lines, limitAtMs: number): Promise<void> {
    await this.doze(Math.min(performance.now() + OVERDUE_MS, limitAtMs), () => this.untakenWrites === 0);
    if (this.untakenWrites > 0) throw this.stalled();
    await lines.key(false);
  }

  /** The data and the modem's end marker fill whole interleaver blocks. */
  private endAtMs({ firstBitAtMs, dryAtMs }: KeyUp, moreMs: number): number {
    const { blockMs, endBits, tailMs } = this.settings;
    const dataMs = dryAtMs - firstBitAtMs + moreMs + (endBits * 1000) / this.host.traits.bitRate;
    const paddedMs = blockMs > 0 ? Math.ceil((dataMs - ROUNDING_MS) / blockMs) * blockMs : dataMs;
    return firstBitAtMs + paddedMs + tailMs + (this.keyLine ? ADAPTER_MS : 0);
  }

  /** Rejects when the port is lost. */
  private async doze(untilMs: number, isDone: () => boolean = () => false): Promise<void> {
    await this.host.until(isDone, Math.max(Math.ceil(untilMs - performance.now()), 1));
  }
}
