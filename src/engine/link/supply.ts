import type { BroadcastItem } from "../../../protocol/broadcast-items.js";
import type { Effort } from "../../../protocol/compression.js";
import type { Frame } from "../../../protocol/frame.js";
import type { Quiet } from "./radio/quiet.js";
import type { Channel, LinkView, OpenLink } from "../neighbours/index.js";
import type { Way } from "../routing/index.js";

/** What kind of parcel suits a link. */
export interface Terms {
  /** Messages are added until their content is this large. */
  contentBytes: number;
  effort: Effort;
  /** How much may wait in custody for one station at one precedence. */
  windowBytes: number;
  windowParcels: number;
  /** Whether one transmission can also serve this other station. */
  shares(station: number): boolean;
}

/** A station that has yet to confirm a flash or immediate message of ours, or for which we relay one. */
export interface UrgentMail {
  station: number;
  way: Way;
}

/** Where a link with room draws new parcels from. Links call this only during `LinkLayer.pull`. */
export interface Supply {
  /** When something last became ready to be put in a parcel. */
  readonly lastWorkAtMs: number;
  readonly hasUrgentMail: boolean;
  urgentMail(): Iterable<UrgentMail>;
  /** The next hops that have legs, or for which a parcel could be drawn, unless every link has parked them. */
  hops(precedence: number): Iterable<number>;
  /** Whether anything waits for this next hop, parked or not. */
  /** Whether nothing waits for any next hop. */
  readonly isIdle: boolean;
  isHop(hop: number): boolean;
  canDraw(hop: number, precedence: number, terms: Terms): boolean;
  /** Seals one more parcel into custody. Returns false if there was nothing to put in it. */
  draw(hop: number, precedence: number, terms: Terms): boolean;
  /** The same, but only for a few messages that are to go in front of another application's backlog, whatever the window. */
  drawAhead(hop: number, precedence: number, terms: Terms): boolean;
  canDrawAhead(hop: number, precedence: number): boolean;
  /**
   * Seals the receipts that are owed to a neighbour, and to the stations whose parcels it brings. Receipts that would
   * not fit go into custody instead.
   */
  drawReceipts(hop: number, roomBytes: number, eachBytes: number): Uint8Array[];
  /** Whether a parcel for this next hop could be drawn that has a new answer to a message. */
  hasNewReply(hop: number, precedence: number, terms: Terms): boolean;
  /** Whether only a full window keeps a parcel from being drawn. */
  isBackedUp(station: number, precedence: number, terms: Terms): boolean;
  /** When an application was last handed a message that this neighbour brought, if it has yet to answer. */
  handedAtMs(hop: number): number | undefined;
}

/** The most urgent multicast that is due on a link, or else the one that will be due first. */
export interface NextMulticast {
  precedence: number;
  dueAtMs: number;
  isOwn: boolean;
  /** If it is a regular report of our own: when that was emitted. */
  reportedAtMs?: number;
  /** It has had to wait for multicast's share of the link. */
  isHeldUp?: boolean;
}

/** Multicast of one precedence, for frames. */
export interface DrawnMulticast {
  items: DrawnItem[];
  /** How many stations' traffic it is. */
  origins: number;
}

/** A parcel or a bulletin is drawn whole, and the link cuts it. If it is `repaired`, a station can ask for it again. */
export type DrawnItem =
  BroadcastItem | { kind: "cast"; bytes: Uint8Array; ageMs: number; isRepaired: boolean; spares?: number };

/** Where a link draws multicast from. Links call this only during `LinkLayer.pull`. */
export interface MulticastSupply {
  next(link: LinkView): NextMulticast | undefined;
  /** When this station's next regular report should have gone, if that is soon. */
  readonly rideAtMs: number | undefined;
  /** Whether regular reports keep a radio busy. */
  staysBusy(link: LinkView): boolean;
  /** Until when a radio's frame should wait for other stations' regular reports. `emittedAtMs` is for a report of our own. */
  reportsEndMs(link: LinkView, quiet: Quiet, emittedAtMs?: number): number;
  /** Takes what `next` names, and whatever else can go with it in about this many bytes. */
  draw(link: OpenLink, bytes: number): DrawnMulticast;
}

/** Where a radio draws a beacon from, to go with frames that key up anyway. Each returns nothing unless one is due. */
export interface BeaconSupply {
  takeRiding(channel: Channel): Frame[];
  takeLeading(channel: Channel): Frame[];
}
