import { frameAirMs, type LinkTraits } from "../../protocol/airtime.js";

/** USB adapters hand bytes over in lumps 16 ms apart, and the host may be late as well. */
const SHORTEST_GAP_MS = 40;
const GAP_BYTES = 4;
/** A collision makes no frames either, and is worth waiting out. */
const MAX_GARBLE_MS = 10_000;

/** Takes arriving bytes, and DCD where it is wired, for another station's carrier. */
export class CarrierDetector {
  private readonly gapMs: number;
  private readonly noiseLimitMs: number;
  private gapTimer: NodeJS.Timeout | undefined;
  private busy = false;
  private noiseAtMs = 0;

  constructor(
    private readonly traits: LinkTraits,
    private readonly report: (busy: boolean) => void,
  ) {
    const byteMs = (traits.bitsPerByte * 1000) / traits.bitRate;
    this.gapMs = traits.blockMs + Math.max(SHORTEST_GAP_MS, GAP_BYTES * byteMs);
    this.noiseLimitMs = Math.max(MAX_GARBLE_MS, 2 * frameAirMs(traits, traits.mtu)) + traits.blockMs;
  }

  /** A signal that goes on and on and makes no frames is an open squelch, and is ignored until it pauses. */
  signalHeard(): void {
    const nowMs = performance.now();
    if (this.gapTimer === undefined) {
      this.noiseAtMs = nowMs + this.noiseLimitMs;
      this.set(true);
    } else if (nowMs >= this.noiseAtMs) this.set(false);
    clearTimeout(this.gapTimer);
    this.gapTimer = setTimeout(() => this.end(), this.gapMs);
  }

  /** Time that carried a good frame was not noise. */
  frameArrived(frameBytes: number): void {
    this.noiseAtMs = Math.min(
      this.noiseAtMs + frameAirMs(this.traits, frameBytes),
      performance.now() + this.noiseLimitMs,
    );
  }

  end(): void {
    clearTimeout(this.gapTimer);
    this.gapTimer = undefined;
    this.set(false);
  }

  private set(busy: boolean): void {
    if (busy === this.busy) return;
    this.busy = busy;
    this.report(busy);
  }
}
