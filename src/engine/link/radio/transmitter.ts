import { burstAirMs, chargedAirMs, framesWithinChargeMs } from "../../../../protocol/airtime.js";
import { sealedBytes, type Outgoing } from "../frame-writer.js";
import type { SenderParts } from "../sender.js";
import type { DutyCycle } from "./duty-cycle.js";
import { UnsentFrames, type Booking } from "./unsent-frames.js";

/** A frame reaches the radio only after the step's commit, which may take this long. */
const COMMIT_MS = 150;

/** Gives frames to the radio, charges the duty cycle, and estimates what is on air until the radio says, if it does. */
export class Transmitter {
  readonly unsent: UnsentFrames;
  private firstBitAtMs = -Infinity;
  /** The airtime of the frames in the present key-up. */
  private framesMs = 0;
  /** With `batchMs`: from when the present key-up's frames are wanted, and the airtime that it follows with no pause. */
  private batchDueAtMs = -Infinity;
  private earlierBatchesMs = 0;
  /** The key-up that was last charged for: the airtime of its frames, when it was last charged, and when it is over. */
  private readonly charged = { framesMs: 0, atMs: -Infinity, overAtMs: -Infinity };

  constructor(
    private readonly parts: Pick<SenderParts, "timers" | "channel" | "writer">,
    private readonly duty: DutyCycle | undefined,
  ) {
    this.unsent = new UnsentFrames(parts, duty);
  }

  get endAtMs(): number {
    return this.firstBitAtMs - this.parts.channel.keyUpMs + burstAirMs(this.parts.channel, this.framesMs);
  }

  /** Whether the radio should have finished by now, and has yet to say so. */
  get isLate(): boolean {
    return this.unsent.isAwaited && this.parts.timers.nowMs >= this.endAtMs;
  }

  /** When the radio should be given its next frame. Infinity while its reports show that it has enough. */
  get roomAtMs(): number {
    const { saysSent, lookaheadMs, blockMs, batchMs = 0 } = this.parts.channel;
    const isFillingBatch = this.parts.timers.nowMs === this.charged.atMs && this.framesMs < batchMs;
    if (isFillingBatch) return this.batchDueAtMs;
    const hasEnough = saysSent?.after === "frame" && this.unsent.queuedMs > lookaheadMs + blockMs;
    return hasEnough ? Infinity : this.emptyAtMs - lookaheadMs;
  }

  /** How much more airtime the duty cycle leaves for frames. */
  get allowanceMs(): number {
    if (!this.duty) return Infinity;
    const { channel } = this.parts;
    const { leftMs } = this.duty;
    if (!channel.dutyCycle?.eachFrame)
      return framesWithinChargeMs(channel, leftMs + this.costMs(this.joinedMs)) - this.joinedMs;
    const fullMs = channel.airMs(channel.mtu);
    const chargeMs = this.costMs(fullMs);
    return Math.floor(leftMs / chargeMs) * fullMs + Math.max(framesWithinChargeMs(channel, leftMs % chargeMs), 0);
  }

  /** How much more airtime `maxBurstMs` leaves for frames in the present key-up, whatever has filled it. */
  get keyUpLeftMs(): number {
    const { timers, channel } = this.parts;
    return channel.maxBurstMs === undefined
      ? Infinity
      : channel.burstMs - (timers.nowMs < this.emptyAtMs ? this.earlierBatchesMs + this.framesMs : 0);
  }

  /** Whether the duty cycle allows a burst with one frame of this size. */
  allows(frameBytes: number): boolean {
    return !this.duty || this.duty.leftMs >= this.costMs(this.parts.channel.airMs(frameBytes));
  }

  /** Sends as many of the frames as the duty cycle allows. */
  transmit(frames: Outgoing[]): void {
    const { writer, channel } = this.parts;
    const sealed: Uint8Array[] = [];
    let airtimeMs = 0;
    for (const frame of frames) {
      // The size is checked before sealing. A sealed frame has a number, and neighbours would count it as lost.
      const bytes = sealedBytes(frame);
      if (channel.airMs(bytes) > this.allowanceMs) break;
      const booking = this.book(bytes);
      sealed.push(writer.seal(frame));
      if (channel.saysSent) this.unsent.add(sealed.at(-1)!, booking);
      else airtimeMs += booking.addedMs;
    }
    writer.transmit(sealed, undefined, airtimeMs);
  }

  /** Sets the estimate by the radio's word that a frame has left. Returns false for a frame that it does not know. */
  sent(frame: Uint8Array, keyedMs: number | undefined, atMs: number): boolean {
    const { unsent, charged } = this;
    const isKnown = unsent.sent(frame, keyedMs, atMs);
    if (!isKnown) return false;
    this.firstBitAtMs += atMs + unsent.airMs + this.parts.channel.tailMs - this.endAtMs;
    charged.overAtMs = this.endAtMs;
    return true;
  }

  /** An answer that echoes our last frame, or comes near our end, shows that the radio was quicker than estimated. */
  answered(atMs: number, isToLastFrame: boolean): void {
    const { lookaheadMs, exchangeMs } = this.parts.channel;
    const earlyMs = this.endAtMs - atMs;
    if (earlyMs > 0 && (isToLastFrame || earlyMs < lookaheadMs + exchangeMs)) this.firstBitAtMs -= earlyMs;
  }

  /** If we hear a station while we seem to be on air, our radio is still waiting. Returns how much later it ends. */
  deferTo(heardAtMs: number, burstEndMs: number): number {
    const { timers, channel } = this.parts;
    if (!channel.carrierSense || heardAtMs >= this.endAtMs) return 0;
    const delayMs = Math.max(burstEndMs + channel.leadMs - this.firstBitAtMs, 0);
    this.firstBitAtMs += delayMs;
    this.charged.overAtMs += delayMs;
    this.duty?.postpone(this.charged.overAtMs - timers.nowMs);
    return delayMs;
  }

  /** Adds a frame to the estimate and to the duty cycle. */
  private book(frameBytes: number): Booking {
    const { charged, joinedMs } = this;
    const { channel } = this.parts;
    const { nowMs } = this.parts.timers;
    const isBusy = nowMs < this.emptyAtMs;
    const isKeyed = isBusy && (!channel.batchMs || nowMs === charged.atMs);
    const beforeMs = isKeyed ? burstAirMs(channel, this.framesMs) : 0;
    if (!isKeyed) {
      this.batchDueAtMs = this.emptyAtMs - channel.lookaheadMs;
      this.earlierBatchesMs = isBusy ? this.earlierBatchesMs + this.framesMs : 0;
      this.firstBitAtMs = Math.max(nowMs + (channel.cableMs * frameBytes) / channel.mtu, this.endAtMs) + channel.leadMs;
      this.framesMs = 0;
    }
    this.framesMs += channel.airMs(frameBytes);
    charged.framesMs = joinedMs + channel.airMs(frameBytes);
    const chargeMs = this.costMs(charged.framesMs) - this.costMs(joinedMs);
    charged.atMs = nowMs;
    charged.overAtMs = Math.max(Math.max(charged.overAtMs, nowMs) + chargeMs, this.endAtMs);
    const charge = this.duty?.spend(chargeMs, charged.overAtMs - nowMs);
    const addedMs = burstAirMs(channel, this.framesMs) - beforeMs;
    return { addedMs, charge };
  }

  /** When the radio runs out of frames. */
  private get emptyAtMs(): number {
    return this.firstBitAtMs + this.framesMs;
  }

  /** The airtime of the frames whose key-up a new frame is sure to join. With none, the frame pays for a key-up. */
  private get joinedMs(): number {
    const { timers, channel } = this.parts;
    const isInTime = timers.nowMs === this.charged.atMs || timers.nowMs + channel.cableMs + COMMIT_MS < this.emptyAtMs;
    return isInTime && !channel.dutyCycle?.eachFrame ? this.charged.framesMs : 0;
  }

  private costMs(framesMs: number): number {
    return framesMs === 0 ? 0 : chargedAirMs(this.parts.channel, framesMs);
  }
}
