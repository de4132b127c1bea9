import type { LinkTraits } from "../../../../protocol/airtime.js";
import { Bottleneck, statedRate, type SentFrame } from "./bottleneck.js";

const FIRST_WINDOW = 48;
const MIN_WINDOW = 4;
const MAX_WINDOW = 1024;
const FIRST_TIMEOUT_MS = 500;
/** An answer waits for the other box's disk. */
const MIN_TIMEOUT_MS = 200;
const MAX_TIMEOUT_MS = 10_000;

/**
 * How many frames may be on their way to one IP neighbour: slow start, then additive increase (RFC 5681, 6298).
 * Within that window, `bottleneck` says when.
 */
export class Congestion {
  readonly bottleneck: Bottleneck;
  roundTripMs: number | undefined;
  private variationMs = 0;
  private window = FIRST_WINDOW;
  private threshold = MAX_WINDOW;
  private inFlight: SentFrame[] = [];
  /** The frames that have timed out. They are kept so that a late answer can teach a longer round trip. */
  private overdue: SentFrame[] = [];
  private recoveredAfter = -Infinity;
  private progressAtMs = 0;

  constructor(private readonly traits: LinkTraits) {
    this.bottleneck = new Bottleneck(traits);
  }

  get room(): number {
    return Math.floor(this.window) - this.inFlight.length;
  }

  get isIdle(): boolean {
    return this.inFlight.length === 0;
  }

  get framesPerMs(): number {
    return this.window / Math.max(this.roundTripMs ?? FIRST_TIMEOUT_MS, 1);
  }

  get deadlineMs(): number {
    if (this.isIdle) return Infinity;
    const timeoutMs =
      this.roundTripMs === undefined ? FIRST_TIMEOUT_MS : 1.25 * this.roundTripMs + 4 * this.variationMs;
    // Round trips may have been learnt from shorter frames.
    const { bytes } = this.inFlight[0]!;
    const ownMs = Math.max(
      Math.min(this.bottleneck.crossingMs(bytes), MAX_TIMEOUT_MS),
      bytes / statedRate(this.traits),
    );
    return this.progressAtMs + ownMs + Math.min(Math.max(timeoutMs, MIN_TIMEOUT_MS), MAX_TIMEOUT_MS);
  }

  roomBytes(nowMs: number): number {
    return this.bottleneck.roomBytes(nowMs, this.inFlight);
  }

  sent(frame: SentFrame): void {
    if (this.isIdle) this.progressAtMs = frame.atMs;
    this.inFlight.push(frame);
    this.bottleneck.sent(frame);
  }

  answered(echo: number, arrivedBytes: number, nowMs: number): void {
    const before = this.inFlight.length;
    const frames = this.inFlight.some(({ frame }) => frame === echo) ? this.inFlight : this.overdue;
    const covered = frames.splice(0, frames.findIndex(({ frame }) => frame === echo) + 1);
    if (covered.length === 0) return;
    if (frames === this.inFlight) this.overdue = [];
    this.bottleneck.answered(covered, arrivedBytes, this.overdue.concat(this.inFlight), nowMs);
    const sampleMs = nowMs - covered.at(-1)!.atMs;
    const meanMs = this.roundTripMs ?? sampleMs;
    this.variationMs += (Math.abs(sampleMs - meanMs) - this.variationMs) / 4;
    this.roundTripMs = meanMs + (sampleMs - meanMs) / 8;
    this.progressAtMs = nowMs;
    // A window that is not being used has proved nothing.
    if (before * 2 < this.window) return;
    const gain = (before - this.inFlight.length) / (this.window < this.threshold ? 1 : this.window);
    this.window = Math.min(this.window + gain, MAX_WINDOW);
  }

  /** Losses among the frames that were already out count once. */
  lost(frame: number, latestFrame: number): void {
    if (frame <= this.recoveredAfter) return;
    this.recoveredAfter = latestFrame;
    this.window = this.threshold = Math.max(this.window * 0.8, MIN_WINDOW);
  }

  timedOut(nowMs: number): void {
    this.bottleneck.timedOut(nowMs);
    this.overdue = [...this.overdue, ...this.inFlight].slice(-MAX_WINDOW);
    this.inFlight = [];
    this.threshold = Math.max(this.window * 0.7, this.threshold * 0.7, MIN_WINDOW);
    this.window = MIN_WINDOW;
  }
}
