import type { LinkTraits } from "../../../../protocol/airtime.js";
import { sum } from "../../base/index.js";
import { RateLimiter } from "./rate-limiter.js";

/** A stated rate from here up, such as the default, is the cable's. It says nothing of the path beyond. */
const CABLE_BIT_RATE = 20_000_000;
/** The round trip of a frame this short is nearly all delay, whatever the rate. */
const SHORT_BYTES = 160;
/** This many full frames go out to measure a path of unknown rate. */
const FIRST_FRAMES = 2;
/** How long a frame may wait at the bottleneck. More than `stated` only delays what is urgent, if the rate is right. */
const QUEUE_MS = { first: 150, min: 15, stated: 300, max: 1000 };
/** The allowed wait grows by this factor for each round trip without loss. */
const QUEUE_GROWTH = 1.01;
/** After a loss, the allowed wait is this share of the longest wait that frames have come through. */
const QUEUE_CUT = 0.7;
/** Lighter loss is left to the congestion window, since a path may lose this much with no queue at all. */
const TOLERATED_LOSS = 0.05;
const LOSS_MEMORY_FRAMES = 32;
/** A box that is busy with its disk answers many frames at once. This many of its steps' worth may then be waiting. */
const STEPS_AHEAD = { clean: 12, afterLoss: 4 };
/** Old samples fade over this much busy time, but never at once: delayed answers come together. */
const MEMORY = { ms: 200, minKept: 0.7 };
const DELAY_TRUSTED_MS = 10_000;

export interface SentFrame {
  frame: number;
  atMs: number;
  /** The size with the network's headers. */
  bytes: number;
  /** The bytes that carry parcels. */
  loadBytes: number;
}

const isLoaded = ({ loadBytes }: SentFrame): boolean => loadBytes > 0;

/** In bytes a millisecond, or Infinity if it is not known. */
export const statedRate = ({ bitRate }: LinkTraits): number => (bitRate < CABLE_BIT_RATE ? bitRate / 8000 : Infinity);

/**
 * The narrowest point on the way to one IP neighbour, as its answers show it. Frames are let out so that it stays busy
 * and its queue short. Only loss lowers the rate, so a slow disk or a delayed answer cannot throttle a clean path.
 */
export class Bottleneck {
  /** The limiter's rate is Infinity until it is stated or measured. */
  readonly limiter: RateLimiter;
  /** The share of recent frames that were lost. */
  lossShare = 0;
  private framesCounted = 0;
  private queueMs = QUEUE_MS.first;

  private maxWaitMs = 0;
  private quickest: { roundTripMs: number; bytes: number } | undefined;
  private delayMeasuredAtMs = -Infinity;
  /** The delay is in doubt, and is measured again once the path is empty. */
  private isDraining = false;
  private readonly busy = { bytes: 0, ms: 0, samples: 0 };
  /** Means over recent answers: how many long frames one covered, and in what time. */
  private readonly batch = { frames: 0, ms: 0 };
  private answeredAtMs = -Infinity;
  private cutAtMs = -Infinity;

  constructor(private readonly traits: LinkTraits) {
    this.limiter = new RateLimiter(statedRate(traits));
  }

  /** When it is worth a step to send more, if no answer has brought one. */
  get refillAtMs(): number {
    return this.limiter.refillAtMs(this.aheadMs);
  }

  /** Whether to send a short frame first. Its round trip tells the path's delay from the time that long frames take. */
  needsShortFrame(isLong: boolean): boolean {
    return this.isDraining || (isLong && this.quickest === undefined);
  }

  /** The longest that this many bytes can be expected to take, beyond the delay. */
  crossingMs(bytes: number): number {
    const { quickest } = this;
    const { rate } = this.limiter;
    return bytes / (rate === Infinity && quickest ? quickest.bytes / quickest.roundTripMs : rate);
  }

  /** A frame may go while this is not negative. */
  roomBytes(nowMs: number, inFlight: readonly SentFrame[]): number {
    if (this.isDraining && inFlight.length > 0) return -1;
    if (this.limiter.rate < Infinity) return this.limiter.roomBytes(nowMs, this.aheadMs);
    return inFlight.reduce((room, { bytes }) => room - bytes, (FIRST_FRAMES - 0.5) * this.traits.mtu);
  }

  sent(frame: SentFrame): void {
    if (this.isDraining) [this.isDraining, this.quickest] = [false, undefined];
    this.limiter.add(frame.atMs, frame.bytes);
  }

  timedOut(nowMs: number): void {
    this.limiter.freeAtMs = nowMs;
    this.isDraining = this.quickest !== undefined && this.busy.samples > 0;
    if (this.busy.samples > 0) this.limiter.rate = this.measuredRate;
  }

  /** Takes an echo of the last of `covered`, of whose load `arrivedBytes` arrived. `later` are still on their way. */
  answered(covered: readonly SentFrame[], arrivedBytes: number, later: readonly SentFrame[], nowMs: number): void {
    let first = covered.length - 1;
    const echoed = covered[first]!;
    let leftBytes = arrivedBytes - echoed.loadBytes;
    while (first > 0 && covered[first - 1]!.loadBytes <= 2 * Math.max(leftBytes, 0))
      leftBytes -= covered[--first]!.loadBytes;
    const arrived = covered.slice(first);
    this.noteDelay(arrived, nowMs);
    this.noteRate(arrived, nowMs);
    const waitMs = nowMs - echoed.atMs - this.delayMs - echoed.bytes / this.limiter.rate;
    if (this.quickest) this.maxWaitMs = Math.max(this.maxWaitMs, waitMs);
    else if (later.length > 0) this.isDraining = true;
    this.framesCounted = Math.min(this.framesCounted, LOSS_MEMORY_FRAMES) + covered.length;
    this.lossShare += (first - this.lossShare * covered.length) / this.framesCounted;
    if (first > 0 && this.lossShare > TOLERATED_LOSS) this.lost(covered[first - 1]!, nowMs);
    else {
      const maxMs = this.limiter.rate === statedRate(this.traits) ? QUEUE_MS.stated : QUEUE_MS.max;
      const roundTrips = Math.min((nowMs - this.answeredAtMs) / Math.max(nowMs - echoed.atMs, 1), 1);
      this.queueMs = Math.min(this.queueMs * QUEUE_GROWTH ** roundTrips, maxMs);
    }
    this.answeredAtMs = nowMs;
    this.limiter.freeAtMs = nowMs - this.delayMs;
    for (const { atMs, bytes } of later) this.limiter.add(atMs, bytes);
  }

  private get aheadMs(): number {
    const { batch, queueMs, cutAtMs } = this;
    const steps = cutAtMs === -Infinity ? STEPS_AHEAD.clean : STEPS_AHEAD.afterLoss;
    return batch.frames < 1.75 ? queueMs : Math.max(queueMs, steps * batch.ms);
  }

  /** The round trip with no queue, less the frame's own time. */
  private get delayMs(): number {
    const { quickest } = this;
    return quickest ? Math.max(quickest.roundTripMs - quickest.bytes / this.limiter.rate, 0) : 0;
  }

  private noteDelay(arrived: readonly SentFrame[], nowMs: number): void {
    const { atMs, bytes } = arrived.at(-1)!;
    // Long frames that are answered together took no time to speak of.
    const areTogether = arrived.filter(isLoaded).length > 1;
    const roundTripMs = nowMs - atMs;
    if (!this.quickest) this.delayMeasuredAtMs = nowMs;
    if (this.quickest ? roundTripMs < this.quickest.roundTripMs : bytes <= SHORT_BYTES || areTogether)
      this.quickest = { roundTripMs, bytes };
  }

  private noteRate(arrived: readonly SentFrame[], nowMs: number): void {
    const bytes = sum(arrived.map((frame) => frame.bytes));
    if (bytes <= SHORT_BYTES) return;
    const { busy, batch } = this;
    const ms = Math.max(nowMs - Math.max(this.answeredAtMs, arrived[0]!.atMs + this.delayMs), 0);
    const kept = Math.max(Math.exp(-ms / MEMORY.ms), MEMORY.minKept);
    busy.bytes = busy.bytes * kept + bytes;
    busy.ms = busy.ms * kept + ms;
    const weight = 1 / Math.min(++busy.samples, 8);
    batch.frames += (arrived.filter(isLoaded).length - batch.frames) * weight;
    batch.ms += (ms - batch.ms) * weight;
    this.limiter.rate =
      this.limiter.rate === Infinity ? this.measuredRate : Math.max(this.limiter.rate, this.measuredRate);
  }

  private get measuredRate(): number {
    return Math.min(this.busy.bytes / Math.max(this.busy.ms, 1), statedRate(this.traits));
  }

  /** Losses among the frames that were already out count once. */
  private lost({ atMs }: SentFrame, nowMs: number): void {
    if (this.busy.samples > 0) this.limiter.rate = this.measuredRate;
    if (atMs <= this.cutAtMs) return;
    this.cutAtMs = nowMs;
    this.maxWaitMs *= QUEUE_CUT;
    // Waits that we did not cause are jitter, which must be allowed for, or else the path has become longer.
    if (this.maxWaitMs > this.queueMs && nowMs > this.delayMeasuredAtMs + DELAY_TRUSTED_MS) this.isDraining = true;
    this.queueMs = Math.min(Math.max(this.maxWaitMs, QUEUE_MS.min), QUEUE_MS.first);
  }
}
