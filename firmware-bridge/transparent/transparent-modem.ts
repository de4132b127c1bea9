import { crc32 } from "node:zlib";
import type { Modem, ModemHost } from "../stream/modem.js";
import type { Lines } from "../stream/port.js";
import { MAX_RADIO_MTU } from "../stream/radio-settings.js";
import { Splitter } from "../stream/splitter.js";
import { CarrierDetector } from "./carrier-detector.js";
import { cobsOverhead, decodeCobsFrame, DELIMITER, encodeCobsFrame } from "./cobs-framing.js";
import { Keyer, LEAD_IN, type KeyerSettings } from "./keyer.js";

const ECHOES_AWAITED = 1024;
/** Well within the gap that ends a carrier. */
const DCD_POLL_MS = 15;
const PLUS = 0x2b;

/** A neighbour's lead-in, or the plus signs with which it called its own radio. */
const isFiller = (piece: Uint8Array): boolean => piece.every((byte) => byte === LEAD_IN || byte === PLUS);

/** A radio that passes bytes through, with whatever loss, errors, noise and echo the channel adds. */
export class TransparentModem implements Modem {
  // Not this link's own MTU: a neighbour may have a larger one.
  readonly splitter = new Splitter(DELIMITER, MAX_RADIO_MTU + cobsOverhead(MAX_RADIO_MTU), isFiller);
  private readonly carrier: CarrierDetector;
  private readonly keyer: Keyer;
  /** Checksums of the latest frames sent. Sealed frames never repeat, so a match is our own echo. */
  private readonly sent = new Set<number>();

  constructor(
    private readonly settings: KeyerSettings & { dcd: boolean },
    protected readonly host: ModemHost,
  ) {
    this.carrier = new CarrierDetector(host.traits, (busy) => host.carrier(busy));
    this.keyer = new Keyer(settings, host);
  }

  get busy(): boolean {
    return this.keyer.busy;
  }

  async setUp(): Promise<void> {
    const { lines } = this.host;
    if (!(this.settings.dcd || this.settings.rig?.dcd) || !lines) return;
    await lines.dcd();
    this.watchDcd(lines).catch(this.host.lost);
  }

  send(frames: Uint8Array[]): void {
    for (const frame of frames) this.sent.add(crc32(frame));
    for (const oldest of this.sent) {
      if (this.sent.size <= ECHOES_AWAITED) break;
      this.sent.delete(oldest);
    }
    this.keyer.send(frames.map(encodeCobsFrame));
  }

  hear(received: Uint8Array): number {
    // While this station transmits, the bytes are no other station's signal.
    if (!this.host.onAir) this.carrier.signalHeard();
    return this.splitter.push(received, (piece) => {
      const bytes = decodeCobsFrame(piece);
      if (!bytes) return isFiller(piece);
      if (this.sent.delete(crc32(bytes))) return true;
      this.carrier.frameArrived(bytes.length);
      this.host.frame(bytes);
      return true;
    });
  }

  silence(on: boolean): void {
    if (on) this.keyer.cancel();
  }

  close(): void {
    this.carrier.end();
  }

  /** DCD raises no event. Some radios show their own carrier on it. */
  private async watchDcd(lines: Lines): Promise<void> {
    for (;;) {
      const dcd = await lines.dcd();
      if (dcd && !this.host.onAir && !this.keyer.busy) this.carrier.signalHeard();
      await this.host.pause(DCD_POLL_MS);
    }
  }
}
