import { burstAirMs, frameAirMs, type LinkTraits } from "../../protocol/airtime.js";

/** A p-persistent modem waits longer than this many times its mean about once in fifty bursts. */
export const ACCESS_MARGIN = 5;
/** On a channel that is never clear, the wait for silence still has to end. */
export const MAX_DEFERRAL_MS = 120_000;

/** When the radio will have sent what it was given. It is worked out from airtime, until the device says. */
export class AirEstimate {
  /** If nothing delays the radio. */
  doneAtMs = -Infinity;
  /** A device that reports has not said that it has sent all that it was given. This outlasts its connection. */
  isAwaitingReport = false;
  private heldBackUntilMs = -Infinity;
  private burstMs = 0;
  private framesMs = 0;

  constructor(public traits: LinkTraits) {}

  given(frames: Uint8Array[], nowMs: number): void {
    const { traits } = this;
    // Frames given to a radio that is still keyed join its burst.
    if (nowMs >= this.doneAtMs) this.framesMs = this.burstMs = 0;
    for (const frame of frames) this.framesMs += frameAirMs(traits, frame.length);
    const burstMs = burstAirMs(traits, this.framesMs);
    this.doneAtMs = Math.max(this.doneAtMs, nowMs) + burstMs - this.burstMs;
    this.burstMs = burstMs;
    this.isAwaitingReport = traits.saysSent !== undefined;
  }

  /** The device says that it has sent all but these. */
  sent(unsent: Uint8Array[], nowMs: number): void {
    this.doneAtMs = nowMs;
    this.isAwaitingReport = false;
    if (unsent.length > 0) this.given(unsent, nowMs);
  }

  /** A port that took its time has delayed these bytes. */
  taken(bytes: number, nowMs: number): void {
    const framesMs = frameAirMs(this.traits, bytes);
    this.heldBackUntilMs = Math.max(this.heldBackUntilMs, nowMs + burstAirMs(this.traits, framesMs));
  }

  /** A frame that began before our burst could have ended shows that the modem is still waiting for the channel. */
  heard(frameBytes: number, nowMs: number): void {
    const { traits } = this;
    const endMs = Math.max(this.doneAtMs, this.heldBackUntilMs);
    if (!traits.carrierSense || nowMs - frameAirMs(traits, frameBytes) - traits.keyUpMs >= endMs) return;
    const latestMs = this.doneAtMs + MAX_DEFERRAL_MS;
    this.heldBackUntilMs = Math.max(endMs, Math.min(nowMs + this.burstMs, latestMs));
  }

  get quietAtMs(): number {
    const { traits } = this;
    if (traits.saysSent) return this.doneAtMs + (this.isAwaitingReport ? traits.saysSent.patienceMs : traits.tailMs);
    // A frame that holds the modem back is heard only at its end.
    const deferralMs = traits.carrierSense ? burstAirMs(traits, frameAirMs(traits, traits.mtu)) : 0;
    const marginMs = traits.cableMs + ACCESS_MARGIN * traits.accessMs + deferralMs;
    return Math.max(this.doneAtMs, this.heldBackUntilMs) + marginMs;
  }
}
