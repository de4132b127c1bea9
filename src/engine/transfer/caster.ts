import { frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";
import { AGE_BYTES, frameOverhead, parcelId, type Frame, type Item } from "../../../protocol/frame.js";
import { blockSizes, cutSlice, slicing, symbolCount } from "../../../protocol/slicing.js";
import { timingOf } from "../channel/timing.js";
import type { Context } from "../context.js";
import type { LinkView } from "../routing/links.js";
import { Assemblies } from "./assemblies.js";
import { BLANK_FRAME } from "./outlet.js";
import { framesToSend } from "./redundancy.js";
import type { Sender } from "./sender.js";
import type { Arrived } from "./supply.js";

const SLICE_HEAD_BYTES = 16 + AGE_BYTES;
const WHOLE_HEAD_BYTES = 5 + AGE_BYTES;
const RISK = 0.08;
const ASSEMBLIES_KEPT = 16;
/** A burst of multicast is at most this share of the longest, and is followed by as long a pause for each sender. */
const BURST_SHARE = 1 / 6;
const IP = { frames: 64, contentBytes: 16 * 1024 };
const RIVAL_MS = 30_000;

export interface Cast {
  parcel: Uint8Array;
  precedence: number;
  bornAtMs: number;
}

export interface CastSupply {
  nextPrecedence(link: LinkView): number | undefined;
  take(link: LinkView, contentBytes: number): Cast;
}

/** Sends and collects multicast parcels on one link. All senders together leave about half the channel to other traffic. */
export class Caster {
  /** The rest of a parcel that did not fit in one burst. */
  private rest: { precedence: number; items: Item[] } | undefined;
  private restUntilMs = -Infinity;
  private pauseMs = 0;
  private readonly assemblies = new Assemblies(ASSEMBLIES_KEPT);
  private readonly others = new Map<number, number>();

  constructor(
    private readonly context: Context,
    private readonly link: LinkView,
    private readonly supply: CastSupply,
  ) {}

  /** Returns the parcel if this completes it. */
  heard(station: number, item: Item & { kind: "cast" }): Arrived | undefined {
    this.others.set(station, this.context.nowMs);
    const bytes = item.bytes.length === item.size ? item.bytes : this.assemblies.add(station, item);
    return bytes && { bytes, ageSeconds: item.ageSeconds, again: false };
  }

  pull(sender: Sender, traits: LinkTraits): void {
    const { context } = this;
    const precedence = this.rest?.precedence ?? this.supply.nextPrecedence(this.link);
    if (
      precedence === undefined ||
      !context.reached(this.restUntilMs - (precedence === 0 && !this.rest ? this.pauseMs / 2 : 0))
    )
      return;
    if (
      sender.announce(precedence === 0 ? "urgent" : "normal", (frameBytes) => ({
        frames: this.burst(traits, frameBytes),
        known: true,
      }))
    )
      context.wake(this.restUntilMs);
  }

  private burst(traits: LinkTraits, frameBytes: number): Frame[] {
    const { context, link, supply } = this;
    const radio = traits.medium === "radio";
    const frameMs = frameAirMs(traits, frameBytes);
    const most = radio ? Math.ceil((BURST_SHARE * timingOf(traits).burstMs) / frameMs) : IP.frames;
    const roomBytes = frameBytes - frameOverhead([], [], 10_000);
    const frames: Frame[] = [];
    let airMs = radio ? traits.keyUpMs + traits.blockMs : 0;
    while (frames.length < most && (this.rest || supply.nextPrecedence(link) !== undefined)) {
      // One short parcel at a time leaves the later events in the queue, where newer ones can still replace them.
      const { precedence, items } =
        this.rest ??
        this.cut(supply.take(link, radio ? most * roomBytes : IP.contentBytes), roomBytes, radio ? link.loss.share : 0);
      for (const item of items.splice(0, most - frames.length)) {
        frames.push({ ...BLANK_FRAME, precedence, items: [item] });
        airMs += item.kind === "cast" ? frameAirMs(traits, item.bytes.length + frameBytes - roomBytes) : 0;
      }
      this.rest = items.length > 0 ? { precedence, items } : undefined;
    }
    for (const [station, atMs] of this.others)
      if (atMs + Math.max(RIVAL_MS, 2 * this.pauseMs) < context.nowMs) this.others.delete(station);
    this.pauseMs = radio ? airMs * (1 + 2 * this.others.size) : 0;
    this.restUntilMs = context.nowMs + airMs + this.pauseMs;
    return frames;
  }

  private cut(
    { parcel, precedence, bornAtMs }: Cast,
    roomBytes: number,
    loss: number,
  ): { precedence: number; items: Item[] } {
    const size = parcel.length;
    const about = {
      kind: "cast",
      id: parcelId(parcel),
      size,
      ageSeconds: Math.floor((this.context.nowMs - bornAtMs) / 1000),
    } as const;
    if (size + WHOLE_HEAD_BYTES <= roomBytes) {
      return {
        precedence,
        items: Array.from({ length: Math.min(framesToSend(1, loss, RISK), 2) }, () => ({
          ...about,
          index: 0,
          bytes: parcel,
        })),
      };
    }
    const cut = slicing(size, Math.ceil(size / Math.ceil(size / (roomBytes - SLICE_HEAD_BYTES))));
    const count =
      loss === 0
        ? cut.sources
        : Math.min(
            cut.blocks * framesToSend(blockSizes(cut)[0]!, loss, RISK / cut.blocks),
            2 * cut.sources,
            symbolCount(cut),
          );
    return {
      precedence,
      items: Array.from({ length: count }, (_, index) => ({ ...about, index, bytes: cutSlice(parcel, cut, index) })),
    };
  }
}
