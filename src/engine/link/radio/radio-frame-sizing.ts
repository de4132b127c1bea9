import { frameAirMs, framesWithinChargeMs } from "../../../../protocol/airtime.js";
import { LIMITS } from "../../../../protocol/api/limits.js";
import { audienceBytes } from "../../../../protocol/audience.js";
import { frameOverhead } from "../../../../protocol/frame.js";
import { PART_BYTES } from "../../../../protocol/records.js";
import type { Timing } from "../../neighbours/index.js";
import type { FrameSizing } from "../flights.js";
import { framesToSend, worthwhileRisk } from "../redundancy.js";
import type { SenderParts } from "../sender.js";
import type { Terms } from "../supply.js";

/** A slice's frame, less the slice: seal, header, item and framing. */
const TYPICAL_OVERHEAD_BYTES = 42;
export const MAX_COPIES = 4;

/** How parcels are sized, cut and repeated on one radio link. */
export class RadioFrameSizing implements FrameSizing {
  readonly terms: Terms;
  /** The largest frame that the MTU, the longest burst and the duty cycle allow. */
  readonly largestFrameBytes: number;

  constructor(
    private readonly parts: SenderParts,
    private readonly timing: Timing,
  ) {
    const { traits, links, link } = parts;
    const bytesIn = (ms: number): number => (ms * traits.bitRate) / traits.bitsPerByte / 1000;
    const budgetMs = traits.dutyCycle ? traits.dutyCycle.share * traits.dutyCycle.windowMs : Infinity;
    const longestMs = Math.min(timing.burstMs, framesWithinChargeMs(traits, budgetMs));
    const fitting = Math.floor(bytesIn(longestMs)) - traits.framingBytes;
    this.largestFrameBytes = Math.min(Math.max(fitting, LIMITS.minMtu), traits.mtu);
    this.terms = {
      // Nothing in a parcel arrives until all of it has, so one should fit in a burst.
      contentBytes: Math.min(Math.max(0.85 * bytesIn(timing.burstMs), 1024), PART_BYTES),
      effort: "best",
      windowBytes: Math.max(2 * bytesIn(timing.burstMs), 2 * PART_BYTES),
      windowParcels: 24,
      shares: (station) => links.serves(link, station),
    };
  }

  /** Terms for a parcel that is to follow so much airtime, and still end within the burst. */
  termsWithin(plannedMs: number): Terms {
    const share = Math.max(1 - plannedMs / this.timing.burstMs, 0);
    return { ...this.terms, contentBytes: Math.max(this.terms.contentBytes * share, 512) };
  }

  audience(station: number, others: number[]): number[] {
    const members = [station];
    const roomBytes = (this.largestFrameBytes - 52) / 6;
    for (const other of others) {
      if (this.terms.shares(other) && audienceBytes([...members, other]) <= roomBytes) members.push(other);
    }
    return members.sort((a, b) => a - b);
  }

  /** Several stations may be split into those asked and those only told. */
  overheadBytes(audience: readonly number[]): number {
    return frameOverhead(audience, audience.length > 1 ? audience : [], this.timing.burstMs);
  }

  frameBytes(audience: readonly number[]): number {
    const { link } = this.parts;
    const sizes = audience.map((station) =>
      link.about(station).loss.bestFrameBytes(this.largestFrameBytes, TYPICAL_OVERHEAD_BYTES),
    );
    return Math.min(Math.max(Math.min(...sizes), this.overheadBytes(audience) + 48), this.largestFrameBytes);
  }

  risk(itemBytes: number, stations: number): number {
    // Another round asks only those that fell short, which is about half of a group.
    const roundMs = this.timing.exchangeMs * (1 + 0.3 * stations);
    return worthwhileRisk(frameAirMs(this.parts.traits, itemBytes + TYPICAL_OVERHEAD_BYTES / 2), roundMs);
  }

  /** How many times to send a question or an answer, whose loss costs a timeout and another exchange. */
  copies(station: number, bytes: number, turns = 1): number {
    const { link, traits } = this.parts;
    const { turnMs, verdictWaitMs, exchangeMs } = this.timing;
    const risk = worthwhileRisk(frameAirMs(traits, bytes), turns * turnMs + verdictWaitMs + exchangeMs);
    const { loss } = link.about(station);
    return Math.min(framesToSend(1, turns > 1 ? loss.cautiousShare : loss.share, risk), MAX_COPIES);
  }
}
