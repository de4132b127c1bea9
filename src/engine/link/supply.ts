import type { Effort } from "../../../protocol/compression.js";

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

/** Where a link with room pulls its work from. A station here is a next hop. Links call it only in `pull`. */
export interface Supply {
  /** When something last became ready to be put in a parcel. */
  readonly lastWorkAtMs: number;
  /** Those with parcels in custody, or with something that could be drawn. */
  stations(precedence: number): Iterable<number>;

  canDraw(station: number, precedence: number, terms: Terms): boolean;
  /** Seals one more parcel into custody. False if there was nothing to put in it. */
  draw(station: number, precedence: number, terms: Terms): boolean;
  /** Seals the receipts owed to a station. Those that would not fit go into custody instead. */
  drawReceipts(station: number, roomBytes: number, eachBytes: number): Uint8Array[];

  /** Whether something could be drawn but for the parcels that are held. */
  isBackedUp(station: number, precedence: number, terms: Terms): boolean;
  /** When an application was last handed a message from this station, if it has yet to answer. */
  handedAtMs(station: number): number | undefined;
}

/** A parcel that is complete, and not yet opened. */
export interface ReceivedParcel {
  bytes: Uint8Array;
  ageSeconds: number;
  /** This neighbour has handed it over before. */
  again: boolean;
  /** It came under the hail key. */
  isIntroduction?: boolean;
}
