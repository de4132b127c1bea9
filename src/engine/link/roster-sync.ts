import { frameOverhead, isAnswer, type Frame } from "../../../protocol/frame.js";
import { encodeIntroduction } from "../../../protocol/introduction.js";
import { MAX_PARCEL_BYTES } from "../../../protocol/parcel.js";
import { symbolCount } from "../../../protocol/slicing.js";
import { ensureIn } from "../base/index.js";
import type { FrameKey } from "../membership/index.js";
import type { Channel } from "../neighbours/index.js";
import { DoublingPause } from "./doubling-pause.js";
import { BLANK_FRAME, type Outgoing } from "./frame-writer.js";
import type { PortParts } from "./parts.js";
import type { Sender } from "./sender.js";
import { Slicer } from "./slicer.js";

const MAX_TRIES = 4;
const MAX_YIELDS = 2;
/** The first pause after an offer or a reply to a hail, as a multiple of `replySpreadMs`. */
export const FIRST_PAUSE_SPREADS = 6;

export const rosterVersionIn = ({ items }: Frame): number | undefined =>
  items.find((item) => item.kind === "routes")?.rosterVersion;

/** A neighbour with an older roster. */
interface StalePeer {
  station: number;
  version: number;
  /** The key that it was heard under. */
  generation: FrameKey;
  address: string | undefined;
}

interface PendingOffer extends StalePeer {
  dueAtMs: number;
  triesLeft: number;
  parcel?: Uint8Array;
  nextSlice: number;
}

/**
 * Offers our roster to the neighbours on one link that have an older one. Such a station may have only a past net key,
 * as a removed station does. Until it is heard with the new roster, it gets no answers and no turn, and is sent only a
 * parcel that its own key must open.
 */
export class RosterSync {
  private readonly offers = new Map<number, PendingOffer>();
  /** What each station has cost since our roster changed, whatever has been said in its name. */
  private readonly efforts = new Map<number, { pause: DoublingPause; yields: number }>();

  constructor(
    private readonly parts: Pick<PortParts, "timers" | "random" | "outputs" | "membership" | "link" | "linkRouter">,
  ) {}

  /** Takes what a frame shows of its sender's roster. A frame under a past key can do nothing else. */
  heard(station: number, frame: Frame, generation: FrameKey, address: string | undefined): void {
    const { timers, membership, linkRouter } = this.parts;
    const version = rosterVersionIn(frame);
    if (generation === membership.keyring.generation) {
      const before = this.offers.get(station)?.generation;
      const hasNewKey = typeof before === "number" && generation > before;
      if (hasNewKey || (version ?? 0) >= membership.directory.roster.version) this.offers.delete(station);
    }
    if (version !== undefined) this.consider({ station, version, generation, address }, true);
    const isOffer = frame.asked.length === 0 && frame.told.length === 1 && !isAnswer(frame);
    const ours = isOffer ? this.offers.get(frame.told[0]!) : undefined;
    if (!ours) return;
    // We yield to another station's offer. Anybody with a past key can fake one, so we do it only twice.
    const yields = ++this.ensureEffort(ours.station).yields;
    if (yields <= MAX_YIELDS) ours.dueAtMs = Math.max(ours.dueAtMs, timers.nowMs + 4 * linkRouter.replySpreadMs);
  }

  /** Starts on our new roster. The neighbours in reach of the station that gave it to us are left to that station. */
  rosterChanged(giver: number | undefined): void {
    const { membership, link, linkRouter } = this.parts;
    const { adjacencies } = linkRouter;
    this.offers.clear();
    this.efforts.clear();
    for (const { station, generation, address } of link.channel ? link.neighbours.values() : []) {
      if (giver !== undefined && (station === giver || adjacencies.get(giver)?.hears(station))) continue;
      if (generation === undefined || !membership.keyring.hasGeneration(generation)) continue;
      const version = adjacencies.get(station)?.report?.rosterVersion ?? membership.directory.since(station);
      this.consider({ station, version, generation, address }, giver !== undefined);
    }
  }

  /** Sends the first offer that is due. */
  pull(sender: Sender, channel: Channel): void {
    const { timers } = this.parts;
    const dueAtMs = ({ station, dueAtMs }: PendingOffer): number =>
      Math.max(dueAtMs, this.efforts.get(station)?.pause.untilMs ?? -Infinity, timers.nowMs);
    const [offer] = [...this.offers.values()]
      .filter(({ triesLeft }) => triesLeft > 0)
      .sort((a, b) => dueAtMs(a) - dueAtMs(b));
    if (!offer) return;
    if (timers.nowMs < dueAtMs(offer)) return timers.wakeAt(dueAtMs(offer));
    const isSent = sender.tryToAnnounce("normal", () => this.takeFrames(offer, channel), offer.address);
    if (isSent) timers.wakeNow();
  }

  /** Plans an offer, if the peer is behind. When other stations may do the same, each waits for a random time. */
  private consider(peer: StalePeer, mayOthersOffer: boolean): void {
    const { timers, random, membership, linkRouter } = this.parts;
    const { station, version, generation, address } = peer;
    if (version >= membership.directory.roster.version || version < membership.directory.since(station)) return;
    const known = this.offers.get(station);
    const drawnAtMs = timers.nowMs + random.fraction() * (mayOthersOffer ? linkRouter.replySpreadMs : 0);
    const dueAtMs = known?.triesLeft ? known.dueAtMs : drawnAtMs;
    // A station that hails may also be heard under a net key, and the slices sent under that key must go on adding up.
    const isSame =
      known?.version === version && (known.generation === generation || (generation === "hail" && known.triesLeft > 0));
    if (isSame) Object.assign(known, { address, dueAtMs, triesLeft: Math.max(known.triesLeft, 1) });
    else this.offers.set(station, { ...peer, dueAtMs, triesLeft: MAX_TRIES, nextSlice: 0 });
  }

  /** Each try brings fresh slices, which add up. */
  private takeFrames(offer: PendingOffer, { maxFrameBytes, maxBeaconFrames }: Channel): Outgoing[] {
    const { timers, outputs, membership, linkRouter } = this.parts;
    const { station, version, nextSlice } = offer;
    const { pause } = this.ensureEffort(station);
    // A station whose roster lacks our keys would drop our frames under any net key.
    const generation = membership.directory.listedUsAt(version) ? offer.generation : "hail";
    offer.parcel ??= membership.sealOffer(station, version, offer.generation);
    const parcel =
      generation === "hail" ? encodeIntroduction(membership.keyring.publicSealKey, offer.parcel) : offer.parcel;
    if (parcel.length > MAX_PARCEL_BYTES) {
      outputs.warn(
        `station ${station} is too many additions behind to catch up over the air: use wilco net apply there`,
      );
      offer.triesLeft = 0;
      pause.start(timers.nowMs, Infinity);
      return [];
    }
    const slicer = new Slicer(parcel, "offer", maxFrameBytes - frameOverhead([], [station], Infinity));
    const slicesATry = slicer.isWhole ? 1 : Math.ceil(1.2 * slicer.cut.sources);
    const count = Math.min(slicesATry - (nextSlice % slicesATry), maxBeaconFrames);
    offer.nextSlice += count;
    if (offer.nextSlice % slicesATry === 0) {
      offer.triesLeft--;
      pause.start(timers.nowMs, FIRST_PAUSE_SPREADS * linkRouter.replySpreadMs);
    }
    const items = Array.from({ length: count }, (_, at) => slicer.item((nextSlice + at) % symbolCount(slicer.cut), 0));
    return items.map((item) => ({ ...BLANK_FRAME, told: [station], items: [item], generation }));
  }

  private ensureEffort(station: number): { pause: DoublingPause; yields: number } {
    return ensureIn(this.efforts, station, () => ({ pause: new DoublingPause(), yields: 0 }));
  }
}
