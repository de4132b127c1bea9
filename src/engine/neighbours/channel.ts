import {
  answerAirMs,
  burstAirMs,
  frameAirMs,
  framesWithinChargeMs,
  framesWithinMs,
  type LinkTraits,
} from "../../../protocol/airtime.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import { TALLY_FRAMES } from "../../../protocol/frame.js";

/** A frame with nothing but an acknowledgement or a question. */
const SHORT_FRAME_BYTES = 40;
/** The time for a box to commit a step and wake up again. */
const REACTION_MS = 30;
const BEACON_BYTES = 40;
/** At rest, one station's beacons take 1/4500 of a radio channel, and all stations' beacons take 1/200. */
const RESTING_PARTS = { each: 4500, all: 200 };
const TIGHT_DUTY_CYCLE = 0.15;
const MAX_BEACON_MS = 12 * 3_600_000;

const clamp = (value: number, min: number, max: number): number => Math.min(Math.max(value, min), max);

/** A link's traits, and the times and sizes that follow from them. */
export interface Channel extends LinkTraits {
  /** True for a radio: stations take turns, and each hears the frames that are meant for others. */
  isShared: boolean;
  /** The mean time from handing a frame to an idle radio until its first bit. */
  leadMs: number;
  /** What stopping for an answer costs. */
  exchangeMs: number;
  /** One station's turn to answer. */
  turnMs: number;
  /** How long another station takes to notice that this one has begun. */
  slotMs: number;
  /** The slot in which bursts take turns. It is shorter than `slotMs` where the carrier is noticed before any data. */
  turnSlotMs: number;
  /** How long an answer may wait for the application's verdict. */
  verdictWaitMs: number;
  /** Work is gathered until none has come for this long. */
  gatherMs: number;
  /** How much airtime the radio is given in advance, so that it never runs out of frames. */
  lookaheadMs: number;
  /** The airtime for the frames of one burst. */
  burstMs: number;
  /** How long an urgent announcement may have to wait for the channel. */
  maxWaitMs: number;
  /** The largest frame that the MTU, the burst limit and the duty cycle allow. */
  maxFrameBytes: number;
  maxBeaconFrames: number;
  /** 1, or less under a tight duty cycle. It scales each share of the channel that is spent on absent stations. */
  spareShare: number;
  /** How long a link test usually lasts, and how many frames one of its rounds may have. */
  test: { defaultMs: number; maxFrames: number };
  airMs(frameBytes: number): number;
  bytesIn(ms: number): number;
  /** The interval between beacons just after a change, and at rest. */
  minBeaconMs(neighbours: number): number;
  maxBeaconMs(neighbours: number): number;
}

/** On IP nobody waits for a turn or an answer. Beacons never stop, because a NAT can forget a UDP flow after 30 s. */
const IP = {
  isShared: false,
  exchangeMs: 0,
  slotMs: 0,
  turnSlotMs: 0,
  maxWaitMs: 0,
  maxBeaconFrames: 32,
  test: { defaultMs: 2000, maxFrames: TALLY_FRAMES / 2 },
  minBeaconMs: (neighbours) => 200 + 10 * neighbours,
  maxBeaconMs: () => 25_000,
} satisfies Partial<Channel>;

export function channelOf(traits: LinkTraits): Channel {
  return traits.medium === "ip" ? { ...radioChannel(traits), ...IP, maxFrameBytes: traits.mtu } : radioChannel(traits);
}

function radioChannel(traits: LinkTraits): Channel {
  const { accessMs, cableMs, keyUpMs, blockMs, maxBurstMs, usualBurstMs = 10_000, dutyCycle, mtu } = traits;
  const airMs = (frameBytes: number): number => frameAirMs(traits, frameBytes);
  const bytesIn = (ms: number): number => (ms * traits.bitRate) / traits.bitsPerByte / 1000;
  const shortBurstMs = burstAirMs(traits, airMs(SHORT_FRAME_BYTES));
  const shortCableMs = (2 * cableMs * SHORT_FRAME_BYTES) / mtu;
  const exchangeMs = 2 * accessMs + keyUpMs + shortBurstMs + REACTION_MS;
  // A radio's wait for a clear slot is geometric, so three times the mean covers 19 cases in 20.
  const turnMs = 3 * accessMs + answerAirMs(traits) + Math.min(2 * cableMs, 5 * shortCableMs) + REACTION_MS;
  const noticedMs = traits.carrierSense ? accessMs + shortBurstMs : keyUpMs + blockMs + airMs(0);
  const slotMs = noticedMs + shortCableMs + REACTION_MS;
  const burstMs =
    maxBurstMs === undefined ? clamp(20 * exchangeMs, usualBurstMs, 120_000) : framesWithinMs(traits, maxBurstMs);
  const budgetMs = framesWithinChargeMs(traits, dutyCycle ? dutyCycle.share * dutyCycle.windowMs : Infinity);
  const fittingBytes = Math.floor(bytesIn(Math.min(burstMs, budgetMs))) - traits.framingBytes;
  const maxFrameBytes = clamp(fittingBytes, LIMITS.minMtu, mtu);
  return {
    isShared: true,
    ...traits,
    leadMs: accessMs + keyUpMs,
    exchangeMs,
    turnMs,
    slotMs,
    turnSlotMs: traits.noticeMs === undefined ? slotMs : keyUpMs + traits.noticeMs + REACTION_MS,
    verdictWaitMs: clamp(exchangeMs / 3, 100, 2000),
    gatherMs: clamp(exchangeMs / 16, 15, 250),
    lookaheadMs: 300 + cableMs + accessMs + blockMs,
    burstMs,
    maxWaitMs: burstMs + 4 * turnMs,
    maxFrameBytes,
    maxBeaconFrames: Math.ceil(burstMs / 3 / airMs(maxFrameBytes)),
    spareShare: Math.min((dutyCycle?.share ?? 1) / TIGHT_DUTY_CYCLE, 1),
    test: { defaultMs: 30_000, maxFrames: 16 },
    airMs,
    bytesIn,
    minBeaconMs: (neighbours) => (6 + 2 * neighbours) * slotMs,
    maxBeaconMs: (neighbours) => {
      const costMs =
        burstAirMs(traits, airMs(BEACON_BYTES + neighbours / 4)) / Math.min(20 * (dutyCycle?.share ?? 1), 1);
      return Math.min(costMs * Math.max(RESTING_PARTS.each, RESTING_PARTS.all * (neighbours + 1)), MAX_BEACON_MS);
    },
  };
}
