import { frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import type { DeviceReport } from "../../protocol/api/types.js";
import type { DeviceFacts } from "./modem.js";

const PATIENCE_MS = 1000;
/** Room for the headers that a device puts round a frame. */
const HEADER_BYTES = 64;

/** What has been read from a device, over all its connections. */
export class DeviceTally {
  private bytesRead = 0;
  private bytesUnframed = 0;
  private facts: DeviceFacts = {};
  private unfinishedBytes = 0;
  private unfinishedSinceMs = 0;

  constructor(private readonly traits: LinkTraits) {}

  read(count: number, unfinishedBytes: number, unframedBytes = 0): void {
    this.bytesRead += count;
    this.bytesUnframed += unframedBytes;
    if (unfinishedBytes <= count) this.unfinishedSinceMs = performance.now();
    this.unfinishedBytes = unfinishedBytes;
  }

  learn(facts: DeviceFacts): void {
    this.facts = { ...this.facts, ...facts };
  }

  disconnected(): void {
    this.bytesUnframed += this.unfinishedBytes;
    this.unfinishedBytes = 0;
  }

  report(): DeviceReport {
    const bytesUnframed = this.bytesUnframed + (this.isOverdue() ? this.unfinishedBytes : 0);
    return { bytesRead: this.bytesRead, bytesUnframed, ...this.facts };
  }

  /** Bytes at a wrong baud may never meet a delimiter. They are too many, or too slow, to be a frame on its way. */
  private isOverdue(): boolean {
    const { traits, unfinishedBytes } = this;
    const dueInMs = PATIENCE_MS + traits.blockMs + 2 * frameAirMs(traits, unfinishedBytes);
    return unfinishedBytes > 2 * traits.mtu + HEADER_BYTES || performance.now() > this.unfinishedSinceMs + dueInMs;
  }
}
