import type { LinkTraits } from "../../../protocol/airtime.js";
import type { LinkMeasurement, Share } from "../../../protocol/api/link-types.js";
import { TALLY_FRAMES, type Item } from "../../../protocol/frame.js";
import { sum } from "../base/index.js";

/** Interleaving and USB adapters deliver bytes in batches, so a rate needs a span of several batches. */
const MIN_SPAN_BATCHES = 4;
const USB_BATCH_MS = 16;

/** One burst of test frames, numbered from `first`. */
export interface Round {
  first: number;
  count: number;
  frameBytes: number;
  dataBytes: number;
  sentAtMs: number;
  expectedMs: number;
  /** The time until its last answer. */
  tookMs?: number;
  span?: { frames: number; ms: number };
}

const median = (values: number[]): number | undefined => values.toSorted((a, b) => a - b)[values.length >> 1];
const serialsOf = ({ first, count }: Round): number[] => Array.from({ length: count }, (_, index) => first + index);

/** The rounds of a link test, what became of each frame, and the figures that follow. */
export class LinkTestRecord {
  readonly rounds: Round[] = [];
  /** By serial. A frame that no answer has covered is in neither state. */
  private readonly arrived = new Map<number, boolean>();

  constructor(private readonly traits: LinkTraits) {}

  get nextSerial(): number {
    const last = this.rounds.at(-1);
    return last ? last.first + last.count : 0;
  }

  get isAnswered(): boolean {
    return this.arrived.size > 0;
  }

  /** Returns the round that the tally answers. */
  take({ heard, spanFrames, spanMs }: Item & { kind: "tally" }, atMs: number): Round | undefined {
    const latest = heard[0]!;
    const round = this.rounds.findLast(({ first, count }) => latest >= first && latest < first + count);
    if (!round) return undefined;
    for (let serial = Math.max(latest - TALLY_FRAMES + 1, 0); serial < round.first + round.count; serial++)
      this.arrived.set(serial, heard.includes(serial) || this.arrived.get(serial) === true);
    round.tookMs = atMs - round.sentAtMs;
    if (spanFrames > 0) round.span = { frames: spanFrames, ms: spanMs };
    return round;
  }

  /** The time from one full frame to the next, as they arrived. */
  get frameMs(): number | undefined {
    const spans = this.rounds.flatMap(({ span }) => span ?? []);
    const totalMs = sum(spans.map(({ ms }) => ms));
    return totalMs > 0 ? totalMs / sum(spans.map(({ frames }) => frames)) : undefined;
  }

  get roundTripMs(): number | undefined {
    return median(this.rounds.flatMap(({ count, tookMs }) => (count === 1 && tookMs !== undefined ? tookMs : [])));
  }

  measure(): Omit<LinkMeasurement, "link" | "to"> {
    const { rounds, roundTripMs } = this;
    const long = rounds.filter(({ count }) => count > 1);
    const bursts = long.map(serialsOf);
    const heard = rounds.filter((round) => serialsOf(round).some((serial) => this.arrived.get(serial)));
    return {
      frames: {
        all: this.share(rounds.flatMap(serialsOf)),
        short: this.share(rounds.filter(({ count }) => count === 1).flatMap(serialsOf)),
        first: this.share(bursts.flatMap((serials) => serials.slice(0, 1))),
        middle: this.share(bursts.flatMap((serials) => serials.slice(1, -1))),
        last: this.share(bursts.flatMap((serials) => serials.slice(-1))),
      },
      answers: { sent: heard.length, lost: heard.filter(({ tookMs }) => tookMs === undefined).length },
      roundTripMs: roundTripMs && Math.round(roundTripMs),
      expectedRoundTripMs: Math.round(rounds[0]!.expectedMs),
      bitRate: this.bitRate(long),
      throughput: this.throughput(long.filter(({ first }) => this.arrived.has(first))),
    };
  }

  private share(serials: number[]): Share {
    const known = serials.filter((serial) => this.arrived.has(serial));
    return { sent: known.length, lost: known.filter((serial) => !this.arrived.get(serial)).length };
  }

  private bitRate(long: Round[]): number | undefined {
    const { framingBytes, bitsPerByte, blockMs } = this.traits;
    const { frameMs } = this;
    const maxSpanMs = Math.max(0, ...long.map(({ span }) => span?.ms ?? 0));
    if (frameMs === undefined || maxSpanMs < MIN_SPAN_BATCHES * Math.max(blockMs, USB_BATCH_MS)) return undefined;
    return Math.round(((long[0]!.frameBytes + framingBytes) * bitsPerByte * 1000) / frameMs);
  }

  private throughput(long: Round[]): number {
    const bytes = long.map(
      (round) => round.dataBytes * serialsOf(round).filter((serial) => this.arrived.get(serial)).length,
    );
    const totalMs = sum(long.map(({ tookMs, expectedMs }) => tookMs ?? expectedMs));
    return totalMs > 0 ? Math.round((8000 * sum(bytes)) / totalMs) : 0;
  }
}
