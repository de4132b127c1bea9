import { frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";
import { headBytes } from "../../../protocol/cbor.js";
import { AGE_BYTES, frameOverhead, parcelId, type Frame, type Item } from "../../../protocol/frame.js";
import { blockSizes, cutSlice, slicing, symbolCount } from "../../../protocol/slicing.js";
import { PRECEDENCE_RANKS, type Context } from "../base/index.js";
import { timingOf, type LinkView } from "../neighbours/index.js";
import { Assemblies } from "./assemblies.js";
import { BLANK_FRAME } from "./frame-writer.js";
import { framesToSend } from "./redundancy.js";
import type { ReceivedParcel } from "./supply.js";

const FRAME_HEAD_BYTES = frameOverhead([], [], 10_000);
/** All but the field for the parcel's size. */
const SLICE_HEAD_BYTES = 13 + AGE_BYTES;
const WHOLE_HEAD_BYTES = 5 + AGE_BYTES;
const RISK = 0.08;
/** A parcel this long is likely to meet a hidden station's beacon, however clean the channel has been. */
const LONG = { slices: 32, loss: 0.01 };
const ASSEMBLIES_KEPT = 16;
/** A burst of multicast is at most this share of the longest, and is followed by as long a pause for each sender. */
const BURST_SHARE = 1 / 6;
const IP_CONTENT_BYTES = 16 * 1024;
const RIVAL_MS = 30_000;

export const castBurstFrames = (traits: LinkTraits, frameBytes: number): number =>
  Math.ceil((BURST_SHARE * timingOf(traits).burstMs) / frameAirMs(traits, frameBytes));

export interface Cast {
  parcel: Uint8Array;
  bornAtMs: number;
}

/** The most urgent multicast that waits for a link. Another station's has a random wait, which ends at `dueAtMs`. */
export interface NextCast {
  precedence: number;
  dueAtMs: number;
  isOwn: boolean;
}

export interface CastSupply {
  next(link: LinkView): NextCast | undefined;
  /** Takes what `next` names. */
  take(link: LinkView, contentBytes: number): Cast;
}

export interface CastTerms {
  frameBytes: number;
  mostFrames: number;
  /** Only what is more urgent than this. */
  above: number;
  /** It takes the place of less urgent frames of our own, so it need not pause or wait. */
  displaces?: boolean;
}

/** One frame's part of a parcel. */
interface Piece extends Omit<Item & { kind: "cast" }, "ageSeconds"> {
  bornAtMs: number;
  isOwn: boolean;
}

/** Sends and collects multicast parcels on one link. All senders together leave about half the channel to other traffic. */
export class MulticastSender {
  /** By precedence. A burst makes only multicast that is no more urgent than itself pause. */
  private readonly lanes = PRECEDENCE_RANKS.map(() => ({ pieces: [] as Piece[], spentMs: 0, restUntilMs: -Infinity }));
  private burstAtMs: number | undefined;
  private pauseMs = 0;
  private readonly assemblies = new Assemblies(ASSEMBLIES_KEPT);
  private readonly others = new Map<number, number>();

  constructor(
    private readonly context: Context,
    private readonly link: LinkView,
    private readonly supply: CastSupply,
  ) {}

  get next(): NextCast | undefined {
    const uncut = this.supply.next(this.link);
    const precedence = this.lanes.findIndex(({ pieces }) => pieces.length > 0);
    if (precedence < 0 || (uncut && uncut.precedence < precedence)) return uncut;
    return { precedence, dueAtMs: -Infinity, isOwn: this.lanes[precedence]!.pieces[0]!.isOwn };
  }

  /** Returns the parcel if this completes it. */
  heard(station: number, item: Item & { kind: "cast" }): ReceivedParcel | undefined {
    this.others.set(station, this.context.timers.nowMs);
    const bytes = item.bytes.length === item.size ? item.bytes : this.assemblies.add(station, item);
    return bytes && { bytes, ageSeconds: item.ageSeconds, again: false };
  }

  /** When both the multicast's own wait and the pause after the last burst are over. */
  readyAtMs({ precedence, dueAtMs }: Omit<NextCast, "isOwn">): number {
    return Math.max(dueAtMs, this.lanes[precedence]!.restUntilMs);
  }

  /** The frames that could go now, most urgent first. Each stays until `sent` is called for it. */
  plan(traits: LinkTraits, { frameBytes, mostFrames, above, displaces = false }: CastTerms): Frame[] {
    const { context, link, supply } = this;
    const radio = traits.medium === "radio";
    const roomBytes = frameBytes - FRAME_HEAD_BYTES;
    const frames: Frame[] = [];
    for (const [precedence, { pieces }] of this.lanes.slice(0, above).entries()) {
      const mayGo = (dueAtMs: number): boolean =>
        displaces || this.readyAtMs({ precedence, dueAtMs }) <= context.timers.nowMs;
      if (pieces.length > 0 && !mayGo(-Infinity)) break;
      const wanted = mostFrames - frames.length;
      let next = supply.next(link);
      while (pieces.length < wanted && next?.precedence === precedence && mayGo(next.dueAtMs)) {
        // Events that would not fit in this burst stay in the queue, where newer ones can still replace them.
        const cast = supply.take(link, radio ? (wanted - pieces.length) * roomBytes : IP_CONTENT_BYTES);
        pieces.push(...cut(cast, next.isOwn, roomBytes, radio ? link.loss.share : undefined));
        next = supply.next(link);
      }
      for (const { kind, id, size, index, bytes, bornAtMs } of pieces.slice(0, wanted)) {
        const ageSeconds = Math.floor((context.timers.nowMs - bornAtMs) / 1000);
        frames.push({ ...BLANK_FRAME, precedence, items: [{ kind, id, size, index, bytes, ageSeconds }] });
      }
      if (next?.precedence === precedence) break;
    }
    return frames;
  }

  /** The first planned frame has gone. If it `counts`, the next pause is longer for it. */
  sent(traits: LinkTraits, { precedence }: Frame, counts: boolean): void {
    const lane = this.lanes[precedence]!;
    const { bytes } = lane.pieces.shift()!;
    if (!counts) return;
    this.burstAtMs ??= this.context.timers.nowMs;
    lane.spentMs += frameAirMs(traits, bytes.length + FRAME_HEAD_BYTES);
  }

  /** Ends a burst. */
  rest(traits: LinkTraits): void {
    const { burstAtMs } = this;
    if (burstAtMs === undefined) return;
    this.burstAtMs = undefined;
    for (const [station, atMs] of this.others)
      if (atMs + Math.max(RIVAL_MS, 2 * this.pauseMs) < this.context.timers.nowMs) this.others.delete(station);
    const radio = traits.medium === "radio";
    let framesMs = 0;
    for (const [precedence, lane] of this.lanes.entries()) {
      framesMs += lane.spentMs;
      lane.spentMs = 0;
      if (framesMs === 0) continue;
      const airMs = framesMs + (radio ? traits.keyUpMs + traits.blockMs : 0);
      this.pauseMs = radio ? airMs * (1 + 2 * this.others.size) : 0;
      lane.restUntilMs = Math.max(lane.restUntilMs, burstAtMs + airMs + this.pauseMs / (precedence === 0 ? 2 : 1));
    }
  }
}

/** `radioLoss` is undefined on IP. */
function cut({ parcel, bornAtMs }: Cast, isOwn: boolean, roomBytes: number, radioLoss: number | undefined): Piece[] {
  const size = parcel.length;
  const about = { kind: "cast", id: parcelId(parcel), size, bornAtMs, isOwn } as const;
  if (size + WHOLE_HEAD_BYTES <= roomBytes)
    return Array.from({ length: Math.min(framesToSend(1, radioLoss ?? 0, RISK), 2) }, () => ({
      ...about,
      index: 0,
      bytes: parcel,
    }));
  const slices = slicing(size, Math.ceil(size / Math.ceil(size / (roomBytes - SLICE_HEAD_BYTES - headBytes(size)))));
  const { sources, blocks } = slices;
  const loss = radioLoss === undefined ? 0 : Math.max(radioLoss, sources >= LONG.slices ? LONG.loss : 0);
  const count =
    loss === 0
      ? sources
      : Math.min(blocks * framesToSend(blockSizes(slices)[0]!, loss, RISK / blocks), 2 * sources, symbolCount(slices));
  return Array.from({ length: count }, (_, index) => ({ ...about, index, bytes: cutSlice(parcel, slices, index) }));
}
