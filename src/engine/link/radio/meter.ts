import { chargedAirMs, frameAirMs, framesWithinChargeMs, type LinkTraits } from "../../../../protocol/airtime.js";
import type { Context } from "../../base/index.js";
import type { DutyCycle } from "./duty-cycle.js";

/** A frame reaches the radio only after the step's commit. */
const LATE_MS = 150;

/** Charges frames to a duty cycle. A frame pays for a key-up of its own unless it is sure to join the one before. */
export class Meter {
  /** Airtime of the frames in the key-up that was last paid for. */
  private framesMs = 0;
  private chargedAtMs = -Infinity;
  private overAtMs = -Infinity;

  constructor(
    private readonly context: Context,
    private readonly traits: LinkTraits,
    private readonly duty: DutyCycle,
  ) {}

  /** How much more airtime is left for frames. The radio runs dry at `dryAtMs`. */
  allowanceMs(dryAtMs: number): number {
    const { traits } = this;
    const leftMs = this.duty.leftMs();
    if (traits.dutyCycle?.eachFrame) {
      const fullMs = frameAirMs(traits, traits.mtu);
      const chargeMs = chargedAirMs(traits, fullMs);
      return Math.floor(leftMs / chargeMs) * fullMs + Math.max(framesWithinChargeMs(traits, leftMs % chargeMs), 0);
    }
    const joinedMs = this.joinedMs(dryAtMs);
    return framesWithinChargeMs(traits, leftMs + this.costMs(joinedMs)) - joinedMs;
  }

  allows(framesMs: number): boolean {
    return this.duty.leftMs() >= this.costMs(framesMs);
  }

  /** `dryAtMs` is as it was before this frame, and `endAtMs` as it is with it. */
  charge(frameMs: number, dryAtMs: number, endAtMs: number): void {
    const { nowMs } = this.context.timers;
    const joinedMs = this.joinedMs(dryAtMs);
    this.framesMs = joinedMs + frameMs;
    const chargeMs = this.costMs(this.framesMs) - this.costMs(joinedMs);
    this.chargedAtMs = nowMs;
    this.overAtMs = Math.max(Math.max(this.overAtMs, nowMs) + chargeMs, endAtMs);
    this.duty.spend(chargeMs, this.overAtMs - nowMs);
  }

  postpone(byMs: number): void {
    this.overAtMs += byMs;
    this.duty.postpone(this.overAtMs - this.context.timers.nowMs);
  }

  private joinedMs(dryAtMs: number): number {
    const { context, traits } = this;
    const isInTime =
      context.timers.nowMs === this.chargedAtMs || context.timers.nowMs + traits.cableMs + LATE_MS < dryAtMs;
    return isInTime && !traits.dutyCycle?.eachFrame ? this.framesMs : 0;
  }

  private costMs(framesMs: number): number {
    return framesMs === 0 ? 0 : chargedAirMs(this.traits, framesMs);
  }
}
