import {
  burstAirMs,
  chargedAirMs,
  frameAirMs,
  framesWithinChargeMs,
  framesWithinMs,
  type LinkTraits,
} from "../../../protocol/airtime.js";
import type { Context } from "../context.js";
import type { DutyCycle } from "./duty-cycle.js";
import { framesLimitMs, type Timing } from "./timing.js";

/** Reckons what the radio is doing with the frames that it was given, since radios do not say. */
export class Transmitter {
  private firstBitAtMs = -Infinity;
  /** Airtime of the frames in the present key-up. */
  private framesMs = 0;
  /** What the duty cycle has been charged for them. */
  private chargedMs = 0;

  constructor(
    private readonly context: Context,
    private readonly traits: LinkTraits,
    private readonly timing: Timing,
    private readonly duty: DutyCycle | undefined,
  ) {}

  get endAtMs(): number {
    return this.firstBitAtMs - this.traits.keyUpMs + burstAirMs(this.traits, this.framesMs);
  }

  private get dryAtMs(): number {
    return this.firstBitAtMs + this.framesMs;
  }

  private get latestEndInMs(): number {
    return this.firstBitAtMs - this.traits.keyUpMs + this.chargedMs - this.context.nowMs;
  }

  hasRoom(): boolean {
    return this.context.reached(this.dryAtMs - this.timing.lookaheadMs);
  }

  /** How much more airtime the duty cycle leaves for frames. */
  allowanceMs(): number {
    const { duty, traits, framesMs } = this;
    if (!duty) return Infinity;
    if (traits.dutyCycle?.eachFrame) {
      const fullMs = frameAirMs(traits, traits.mtu);
      const [leftMs, chargeMs] = [duty.leftMs(), chargedAirMs(traits, fullMs)];
      return Math.floor(leftMs / chargeMs) * fullMs + Math.max(framesWithinChargeMs(traits, leftMs % chargeMs), 0);
    }
    if (this.context.nowMs >= this.dryAtMs) return framesWithinMs(traits, duty.leftMs());
    // A key-up that is going on has been paid for.
    return framesWithinMs(traits, duty.leftMs() + burstAirMs(traits, framesMs)) - framesMs;
  }

  /** How much more airtime `maxBurstMs` leaves for frames in the present key-up, whatever has filled it. */
  keyUpLeftMs(): number {
    return (framesLimitMs(this.traits) ?? Infinity) - (this.context.nowMs < this.dryAtMs ? this.framesMs : 0);
  }

  /** Whether the duty cycle allows a burst of this much. If not, there will be a step when it may. */
  allows(framesMs: number): boolean {
    return this.duty?.allows(chargedAirMs(this.traits, framesMs)) ?? true;
  }

  /** Returns the airtime that the frame adds. */
  give(frameBytes: number): number {
    const { nowMs } = this.context;
    const { traits } = this;
    const keyed = nowMs < this.dryAtMs;
    const beforeMs = keyed ? burstAirMs(traits, this.framesMs) : 0;
    if (!keyed) {
      this.firstBitAtMs =
        Math.max(nowMs + (traits.cableMs * frameBytes) / traits.mtu, this.endAtMs) + this.timing.leadMs;
      this.framesMs = this.chargedMs = 0;
    }
    const frameMs = frameAirMs(traits, frameBytes);
    this.framesMs += frameMs;
    const addedMs = burstAirMs(traits, this.framesMs) - beforeMs;
    const chargeMs = traits.dutyCycle?.eachFrame ? chargedAirMs(traits, frameMs) : addedMs;
    this.chargedMs += chargeMs;
    this.duty?.spend(chargeMs, this.latestEndInMs);
    return addedMs;
  }

  /** An answer shows that the radio was quicker than reckoned, if it echoes the last frame or comes near the end. */
  answered(atMs: number, toLastFrame: boolean): void {
    const earlyMs = this.endAtMs - atMs;
    if (earlyMs > 0 && (toLastFrame || earlyMs < this.timing.lookaheadMs + this.timing.exchangeMs))
      this.firstBitAtMs -= earlyMs;
  }

  /**
   * Another station was heard while we believed ourselves on air, so our radio is still waiting for the channel.
   * Returns how much later our burst will end.
   */
  deferTo(heardAtMs: number, burstEndMs: number): number {
    if (!this.traits.carrierSense || heardAtMs >= this.endAtMs) return 0;
    const delayMs = Math.max(burstEndMs + this.timing.leadMs - this.firstBitAtMs, 0);
    this.firstBitAtMs += delayMs;
    this.duty?.postpone(this.latestEndInMs);
    return delayMs;
  }
}
