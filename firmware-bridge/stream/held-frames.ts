import type { LinkTraits } from "../../protocol/airtime.js";
import type { Held } from "../link/link.js";
import { AirEstimate } from "./air-estimate.js";

/** A device that can no longer be asked counts as not silent for this long, and then as unproven. */
export const DOUBT_MS = 600_000;

/** What a modem tells of the frames in its device. The link still reads it after the modem has closed. */
export interface Holder {
  /** When the device will have sent or dropped all that it was given, even on a busy channel. */
  readonly drainedAtMs?: number;
  /** The longest that the device keeps a frame, if that is far more than its airtime. */
  readonly holdMs?: number;
  /**
   * For a device that keeps frames with no time limit: true from when it is given any until it has been emptied or says
   * that it is empty. The link sets it on a new modem if an earlier one left it set. That modem then asks or empties
   * the device, under EMCON too.
   */
  mayHold?: boolean;
  /** While the device is known to transmit whatever it is told: a sentence that says what to do. */
  readonly notSilent?: string;
}

/** What one device may still send, over all its connections and those of earlier drivers. */
export class HeldFrames {
  private modem: Holder = {};
  private drainedAtMs = -Infinity;
  /** Infinity while the link is up. */
  private doubtEndsAtMs = -Infinity;

  constructor(private readonly air: AirEstimate) {}

  get notSilent(): string | undefined {
    return this.modem.notSilent;
  }

  /** Whether a busy channel could keep frames in the device for longer than `now` says. */
  get isUnproven(): boolean {
    const { mayHold, holdMs } = this.modem;
    const { saysSent, carrierSense } = this.air.traits;
    return mayHold ?? (saysSent ? this.air.isAwaitingReport : carrierSense && holdMs === undefined);
  }

  /** Takes over from the last connection's modem. */
  follow<Modem extends Holder>(modem: Modem): Modem {
    this.drainedAtMs = this.quietAtMs;
    if (this.modem.mayHold && modem.mayHold !== undefined) modem.mayHold = true;
    else if (this.modem.mayHold && this.air.traits.saysSent) this.air.isAwaitingReport = true;
    return (this.modem = modem);
  }

  inherit({ forMs, doubtMs }: Held): void {
    const nowMs = performance.now();
    this.drainedAtMs = Math.max(this.drainedAtMs, nowMs + forMs);
    if (doubtMs === 0) return;
    this.modem.mayHold = true;
    this.doubtEndsAtMs = Math.max(this.doubtEndsAtMs, nowMs + doubtMs);
  }

  linkIs(state: "up" | "down"): void {
    this.doubtEndsAtMs = state === "up" ? Infinity : Math.min(this.doubtEndsAtMs, performance.now() + DOUBT_MS);
  }

  now(): Held {
    const leftMs = (untilMs: number): number => Math.max(untilMs - performance.now(), 0);
    // A device that owes a report and cannot be asked leaves the same doubt.
    const isUnreported = this.modem.mayHold === undefined && this.air.isAwaitingReport;
    const doubtEndsAtMs = this.modem.mayHold ? this.doubtEndsAtMs : isUnreported ? this.quietAtMs + DOUBT_MS : 0;
    const doubtMs = Math.min(leftMs(doubtEndsAtMs), DOUBT_MS);
    return { forMs: leftMs(this.quietAtMs), doubtMs };
  }

  after(frames: Uint8Array[], traits: LinkTraits): Held {
    const burst = new AirEstimate(traits);
    burst.given(frames, Math.max(this.air.doneAtMs - performance.now(), 0));
    const forMs = Math.max(this.now().forMs, burst.quietAtMs, this.modem.holdMs ?? 0);
    return { forMs, doubtMs: this.modem.mayHold !== undefined || traits.saysSent ? DOUBT_MS : 0 };
  }

  private get quietAtMs(): number {
    return Math.max(this.drainedAtMs, this.air.quietAtMs, this.modem.drainedAtMs ?? -Infinity);
  }
}
