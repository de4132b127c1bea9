import { burstAirMs, frameAirMs, type LinkTraits } from "../../../../protocol/airtime.js";
import type { Context } from "../../base/index.js";
import { framesLimitMs, type Timing } from "../../neighbours/index.js";
import type { DutyCycle } from "./duty-cycle.js";
import { Meter } from "./meter.js";

/** Reckons what the radio is doing with the frames that it was given, since radios do not say. */
export class Transmitter {
  private firstBitAtMs = -Infinity;
  /** Airtime of the frames in the present key-up. */
  private framesMs = 0;
  private readonly meter: Meter | undefined;

  constructor(
    private readonly context: Context,
    private readonly traits: LinkTraits,
    private readonly timing: Timing,
    duty: DutyCycle | undefined,
  ) {
    this.meter = duty && new Meter(context, traits, duty);
  }

  get endAtMs(): number {
    return this.firstBitAtMs - this.traits.keyUpMs + burstAirMs(this.traits, this.framesMs);
  }

  private get dryAtMs(): number {
    return this.firstBitAtMs + this.framesMs;
  }

  get roomAtMs(): number {
    return this.dryAtMs - this.timing.lookaheadMs;
  }

  /** How much more airtime the duty cycle leaves for frames. */
  allowanceMs(): number {
    return this.meter?.allowanceMs(this.dryAtMs) ?? Infinity;
  }

  /** How much more airtime `maxBurstMs` leaves for frames in the present key-up, whatever has filled it. */
  keyUpLeftMs(): number {
    return (framesLimitMs(this.traits) ?? Infinity) - (this.context.timers.nowMs < this.dryAtMs ? this.framesMs : 0);
  }

  /** Whether the duty cycle allows a burst of this much.  */
  allows(framesMs: number): boolean {
    return this.meter?.allows(framesMs) ?? true;
  }

  /** Returns the airtime that the frame adds. */
  give(frameBytes: number): number {
    const { nowMs } = this.context.timers;
    const { traits, dryAtMs } = this;
    const keyed = nowMs < dryAtMs;
    const beforeMs = keyed ? burstAirMs(traits, this.framesMs) : 0;
    if (!keyed) {
      this.firstBitAtMs =
        Math.max(nowMs + (traits.cableMs * frameBytes) / traits.mtu, this.endAtMs) + this.timing.leadMs;
      this.framesMs = 0;
    }
    const frameMs = frameAirMs(traits, frameBytes);
    this.framesMs += frameMs;
    this.meter?.charge(frameMs, dryAtMs, this.endAtMs);
    return burstAirMs(traits, this.framesMs) - beforeMs;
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
    this.meter?.postpone(delayMs);
    return delayMs;
  }
}
