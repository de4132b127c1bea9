import { answerAirMs, burstAirMs, frameAirMs, framesWithinMs, type LinkTraits } from "../../../protocol/airtime.js";

/** A frame with nothing but an acknowledgement or a question. */
const SHORT_FRAME_BYTES = 40;
/** For the box to commit a step and wake up again. */
const REACTION_MS = 30;

const clamp = (value: number, low: number, high: number): number => Math.min(Math.max(value, low), high);

/** The durations that govern a radio channel. All follow from the link's traits. */
export interface Timing {
  /** From handing a frame to an idle radio until its first bit, on average. */
  leadMs: number;
  /** What stopping for an answer costs. */
  exchangeMs: number;
  /** One station's turn to answer. */
  turnMs: number;
  /** How long before another station would notice that this one has begun. */
  slotMs: number;
  /** How long an answer may wait for the application's verdict. */
  verdictWaitMs: number;
  /** Work is gathered until none has come for this long. */
  gatherMs: number;
  /** How much airtime the radio is given in advance: enough that it never runs dry. */
  lookaheadMs: number;
  /** Airtime for the frames of one burst. */
  burstMs: number;
}

/** What `maxBurstMs` leaves for frames, after key-up, tail and padding. */
export function framesLimitMs(traits: LinkTraits): number | undefined {
  return traits.maxBurstMs === undefined ? undefined : framesWithinMs(traits, traits.maxBurstMs);
}

export function timingOf(traits: LinkTraits): Timing {
  const { accessMs, cableMs, keyUpMs, blockMs } = traits;
  const shortBurstMs = burstAirMs(traits, frameAirMs(traits, SHORT_FRAME_BYTES));
  const shortCableMs = (2 * cableMs * SHORT_FRAME_BYTES) / traits.mtu;
  const exchangeMs = 2 * accessMs + keyUpMs + shortBurstMs + REACTION_MS;
  const answerMs = answerAirMs(traits);
  const noticedMs = traits.carrierSense ? accessMs + shortBurstMs : keyUpMs + blockMs + frameAirMs(traits, 0);
  return {
    leadMs: accessMs + keyUpMs,
    exchangeMs,
    // A radio's wait for a clear slot is geometric: three means cover nineteen cases in twenty.
    turnMs: 3 * accessMs + answerMs + Math.min(2 * cableMs, 5 * shortCableMs) + REACTION_MS,
    slotMs: noticedMs + shortCableMs + REACTION_MS,
    verdictWaitMs: clamp(exchangeMs / 3, 100, 2000),
    gatherMs: clamp(exchangeMs / 16, 15, 250),
    lookaheadMs: 300 + cableMs + accessMs + blockMs,
    burstMs: framesLimitMs(traits) ?? clamp(20 * exchangeMs, 10_000, 120_000),
  };
}
