import type { LinkEvent } from "../../protocol/link-event.js";
import { MAX_RADIO_MTU, type KissSettings } from "../settings/schema.js";
import type { Modem } from "../stream/modem.js";
import { Splitter } from "../stream/splitter.js";
import { decodeKissData, encodeKiss, FEND, KISS } from "./kiss-framing.js";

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
    private readonly report: (event: LinkEvent) => void,
  ) {}

  setup(): Uint8Array {
    const { keyUpMs, persistence, slotMs, tailMs } = this.settings;
    return Buffer.concat([
      command(KISS.txDelay, inTens(keyUpMs)),
      command(KISS.persistence, Math.round(persistence * 256) - 1),
      command(KISS.slotTime, inTens(slotMs)),
      // Some modems clip their last frame with no tail, so 0 leaves theirs alone.
      ...(tailMs > 0 ? [command(KISS.txTail, inTens(tailMs))] : []),
    ]);
  }

  encode(frames: Uint8Array[]): Uint8Array {
    return Buffer.concat(frames.map((frame) => encodeKiss(KISS.data, frame)));
  }

  hear(received: Uint8Array): void {
    this.splitter.push(received, (piece) => {
      const bytes = decodeKissData(piece);
      if (bytes) this.report({ kind: "frame", bytes });
    });
  }

  close(): void {}
}
