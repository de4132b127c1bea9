import { LinkError } from "../link/link-error.js";
import type { ModemHost } from "../stream/modem.js";

/** Longer than any modem frame, or a call sign in Morse. */
const MAX_KEYED_MS = 20_000;

/** Follows the modem's orders to key and unkey, which it gives unless it keys the radio through a port of its own. */
export class Keying {
  private keyed: { atMs: number; overdue: NodeJS.Timeout } | undefined;
  private keyedMs: number | undefined;

  constructor(
    /** An order may be read late, so no key-up counts as shorter than a modem frame. */
    private readonly frameMs: number,
    private readonly host: ModemHost,
  ) {}

  get isKeyed(): boolean {
    return this.keyed !== undefined;
  }

  set(on: boolean): void {
    const { host, keyed } = this;
    if (on === this.isKeyed) return;
    host.lines?.key(on).catch(host.lost);
    if (keyed) {
      this.keyedMs = (this.keyedMs ?? 0) + Math.max(performance.now() - keyed.atMs, this.frameMs);
      this.close();
    } else {
      const why = `${host.name} keyed the radio, and did not unkey it. Check its sound card, and restart it.`;
      const overdue = setTimeout(() => host.lost(new LinkError("stalled", why)), MAX_KEYED_MS);
      this.keyed = { atMs: performance.now(), overdue };
    }
  }

  /** The time on air since the last call, the modem's own call signs included. Undefined if it gave no orders. */
  takeKeyedMs(): number | undefined {
    const { keyedMs } = this;
    this.keyedMs = undefined;
    return keyedMs;
  }

  close(): void {
    clearTimeout(this.keyed?.overdue);
    this.keyed = undefined;
  }
}
