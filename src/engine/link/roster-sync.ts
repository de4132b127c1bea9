import { AGE_BYTES, parcelId, type Item } from "../../../protocol/frame.js";
import { encodeIntroduction } from "../../../protocol/introduction.js";
import { MAX_PARCEL_BYTES } from "../../../protocol/parcel.js";
import { cutSlice, slicing, symbolCount } from "../../../protocol/slicing.js";
import type { Context } from "../base/index.js";
import { HAIL, type Directory, type Keyring, type Membership } from "../membership/index.js";
import { BLANK_FRAME, type Outgoing } from "./frame-writer.js";

const SLICE_HEAD_BYTES = 15 + AGE_BYTES;
const TRIES = 4;
const YIELDS = 2;
export const LONGEST_PAUSE_MS = 3_600_000;

export interface StalePeer {
  station: number;
  version: number;
  /** Of the key that it was heard under. */
  generation: number;
  address: string | undefined;
}

interface Case extends StalePeer {
  dueAtMs: number;
  triesLeft: number;
  parcel?: Uint8Array;
  nextSlice: number;
}

/**
 * Offers our roster to the neighbours on one link that have an older one. Such a neighbour may hold only a past net key,
 * as a removed station does. So it gets no answers and no turn: only a parcel that its own key must open, until it is
 * heard with the new roster.
 */
export class RosterSync {
  private readonly cases = new Map<number, Case>();
  /** What each station has cost since our roster changed, whatever has been claimed in its name. */
  private readonly efforts = new Map<number, { offers: number; yielded: number; notBeforeMs: number }>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly keyring: Keyring,
    private readonly membership: Membership,
  ) {}

  /** Several stations may have heard it, so each waits its own while. */
  noticed(stalePeer: StalePeer, spreadMs: number): void {
    const known = this.cases.get(stalePeer.station);
    const dueAtMs = this.context.timers.nowMs + this.context.random.fraction() * spreadMs;
    // A station that hails may also be heard under a net key, and the slices sent under that must go on adding up.
    const isSameKey =
      known?.generation === stalePeer.generation || (stalePeer.generation === HAIL && !!known?.triesLeft);
    if (known?.version === stalePeer.version && isSameKey) {
      Object.assign(known, {
        address: stalePeer.address,
        dueAtMs: known.triesLeft > 0 ? known.dueAtMs : dueAtMs,
        triesLeft: Math.max(known.triesLeft, 1),
      });
    } else
      this.cases.set(stalePeer.station, {
        ...stalePeer,
        dueAtMs: known?.triesLeft ? known.dueAtMs : dueAtMs,
        triesLeft: TRIES,
        nextSlice: 0,
      });
  }

  /** Somebody else has made it an offer. Anybody with a past key can pretend so, which is why it works only twice. */
  overheard(station: number, waitMs: number): void {
    const known = this.cases.get(station);
    if (known && this.ensureEffort(station).yielded++ < YIELDS)
      known.dueAtMs = Math.max(known.dueAtMs, this.context.timers.nowMs + waitMs);
  }

  /** It was heard under this generation of the key, and perhaps with our version of the roster. */
  heardAt(station: number, generation: number, upToDate: boolean): void {
    const before = this.cases.get(station)?.generation ?? HAIL;
    if (upToDate || (before !== HAIL && generation > before)) this.cases.delete(station);
  }

  clear(): void {
    this.cases.clear();
    this.efforts.clear();
  }

  /** The first station that is due an offer, or else the one that will be due soonest. */
  get nextOffer(): (StalePeer & { dueAtMs: number }) | undefined {
    const open = [...this.cases.values()].filter(({ triesLeft }) => triesLeft > 0);
    return open
      .map((peer) => ({
        ...peer,
        dueAtMs: Math.max(
          peer.dueAtMs,
          this.efforts.get(peer.station)?.notBeforeMs ?? -Infinity,
          this.context.timers.nowMs,
        ),
      }))
      .sort((a, b) => a.dueAtMs - b.dueAtMs)[0];
  }

  /** The frames of the next offer. A repeat brings fresh slices, which add up. */
  takeOffer(station: number, roomBytes: number, mostFrames: number, pauseMs: number): Outgoing[] {
    const known = this.cases.get(station)!;
    // A station whose roster lacks our keys would drop our frames under any net key.
    const generation = this.directory.listedUsAt(known.version) ? known.generation : HAIL;
    const parcel = (known.parcel ??= this.parcelFor(known, generation));
    const frameOf = (item: Item): Outgoing => ({ ...BLANK_FRAME, told: [station], items: [item], generation });
    const size = parcel.length;
    if (size > MAX_PARCEL_BYTES) {
      this.context.outputs.add({
        kind: "warn",
        text: `station ${station} is too many additions behind to catch up over the air: use wilco net apply there`,
      });
      known.triesLeft = 0;
      this.ensureEffort(station).notBeforeMs = this.context.timers.nowMs + LONGEST_PAUSE_MS;
      return [];
    }
    const whole = size + 4 <= roomBytes;
    const cut = slicing(size, Math.ceil(size / Math.ceil(size / (roomBytes - SLICE_HEAD_BYTES))));
    const round = whole ? 1 : Math.ceil(1.2 * cut.sources);
    const count = Math.min(round - (known.nextSlice % round), mostFrames);
    const indexes = Array.from({ length: count }, () => known.nextSlice++ % symbolCount(cut));
    if (known.nextSlice % round === 0) {
      known.triesLeft--;
      const effort = this.ensureEffort(station);
      effort.notBeforeMs = this.context.timers.nowMs + Math.min(pauseMs * 2 ** effort.offers++, LONGEST_PAUSE_MS);
    }
    if (whole) return [frameOf({ kind: "whole", parcel, ageSeconds: 0 })];
    return indexes.map((index) =>
      frameOf({
        kind: "slice",
        id: parcelId(parcel),
        size,
        index,
        bytes: cutSlice(parcel, cut, index),
        ageSeconds: 0,
      }),
    );
  }

  private parcelFor({ station, version, generation }: StalePeer, sentUnder: number): Uint8Array {
    const offer = this.membership.sealOffer(station, version, generation);
    return sentUnder === HAIL ? encodeIntroduction(this.keyring.publicSealKey, offer) : offer;
  }

  private ensureEffort(station: number): { offers: number; yielded: number; notBeforeMs: number } {
    const effort = this.efforts.get(station) ?? { offers: 0, yielded: 0, notBeforeMs: -Infinity };
    this.efforts.set(station, effort);
    return effort;
  }
}
