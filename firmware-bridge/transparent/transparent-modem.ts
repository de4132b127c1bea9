import { crc32 } from "node:zlib";
import type { Modem, ModemHost } from "../stream/modem.js";
import { MAX_RADIO_MTU } from "../stream/radio-settings.js";
import { Splitter } from "../stream/splitter.js";
import { CarrierDetector } from "./carrier-detector.js";
import { cobsOverhead, decodeCobsFrame, DELIMITER, encodeCobsFrame } from "./cobs-framing.js";

const ECHOES_AWAITED = 1024;

/** A radio that passes bytes through, with whatever loss, errors, noise and echo the channel adds. */
export class TransparentModem implements Modem {
  // Not this link's own MTU: a neighbour may have a larger one.
  private readonly splitter = new Splitter(DELIMITER, MAX_RADIO_MTU + cobsOverhead(MAX_RADIO_MTU));
  private readonly carrier: CarrierDetector;
  /** Checksums of the latest frames sent. Sealed frames never repeat, so a match is our own echo. */
  private readonly sent = new Set<number>();

  constructor(private readonly host: ModemHost) {
    this.carrier = new CarrierDetector(host.traits, (busy) => host.carrier(busy));
  }

  get unfinishedBytes(): number {
    return this.splitter.unfinishedBytes;
  }

  send(frames: Uint8Array[]): void {
    for (const frame of frames) this.sent.add(crc32(frame));
    for (const oldest of this.sent) {
      if (this.sent.size <= ECHOES_AWAITED) break;
      this.sent.delete(oldest);
    }
    this.host.emit(Buffer.concat(frames.map(encodeCobsFrame)));
  }

  hear(received: Uint8Array, onAir: boolean): void {
    if (!onAir) this.carrier.bytesArrived();
    const noise = this.splitter.push(received, (piece) => {
      const bytes = decodeCobsFrame(piece);
      if (!bytes || this.sent.delete(crc32(bytes))) return bytes !== undefined;
      this.carrier.frameArrived(bytes.length);
      this.host.frame(bytes);
      return true;
    });
    this.host.unframed(noise);
  }

  close(): void {
    this.carrier.end();
  }
}
