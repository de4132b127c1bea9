import type { Modem, ModemHost } from "../stream/modem.js";
import { MAX_RADIO_MTU } from "../stream/radio-settings.js";
import { Splitter } from "../stream/splitter.js";
import { decodeKissData, encodeKiss, FEND, KISS } from "./kiss-framing.js";
import type { KissSettings } from "./kiss-settings.js";

function command(type: number, value: number): Uint8Array {
  return encodeKiss(type, Uint8Array.of(Math.min(value, 0xff)));
}

const inTens = (ms: number): number => Math.ceil(ms / 10);

/** A TNC in KISS mode. It checks frames and senses the carrier itself, and tells the host about neither. */
export class KissModem implements Modem {
  // Not this link's own MTU: a neighbour may have a larger one.
  private readonly splitter = new Splitter(FEND, 2 * MAX_RADIO_MTU + 1);

  constructor(
    private readonly settings: KissSettings,
    private readonly host: ModemHost,
  ) {}

  get unfinishedBytes(): number {
    return this.splitter.unfinishedBytes;
  }

  /** A modem that has left KISS mode would put commands on the air. */
  setUpAloud(): Promise<boolean> {
    return Promise.resolve(this.host.emit(this.parameters()));
  }

  private parameters(): Uint8Array {
    const { keyUpMs, persistence, slotMs, tailMs } = this.settings;
    return Buffer.concat([
      command(KISS.txDelay, inTens(keyUpMs)),
      command(KISS.persistence, Math.round(persistence * 256) - 1),
      command(KISS.slotTime, inTens(slotMs)),
      // Some modems clip their last frame with no tail, so 0 leaves theirs alone.
      ...(tailMs > 0 ? [command(KISS.txTail, inTens(tailMs))] : []),
    ]);
  }

  send(frames: Uint8Array[]): void {
    this.host.emit(Buffer.concat(frames.map((frame) => encodeKiss(KISS.data, frame))));
  }

  hear(received: Uint8Array): void {
    const noise = this.splitter.push(received, (piece) => {
      const bytes = decodeKissData(piece);
      if (bytes) this.host.frame(bytes);
      return bytes !== undefined;
    });
    this.host.unframed(noise);
  }
}
