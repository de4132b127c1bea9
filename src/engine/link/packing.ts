import { sum } from "../base/index.js";
import type { Flight } from "./flight.js";

const ASK_BYTES = 13;
/** A parcel this small is sent again instead of being asked about. */
const SMALL_PARCEL_BYTES = 128;

export const isSmall = (flight: Flight): boolean => flight.isWhole && flight.itemBytes <= SMALL_PARCEL_BYTES;

export interface PlannedFrame {
  /** Each piece is the next slice of a block or, without a block, a question about the flight. */
  pieces: { flight: Flight; block?: number }[];
  bytes: number;
}

/** The bytes of a frame that carry parcels. */
export const loadOf = ({ pieces }: PlannedFrame): number =>
  sum(pieces.map(({ flight, block }) => (block === undefined ? 0 : flight.itemBytes)));

export interface Plan {
  frames: PlannedFrame[];
  /** Some of the quotas did not fit. */
  more: boolean;
}

export interface Packing {
  /** The stations whose quotas decide what is sent. */
  stations: readonly number[];
  overheadBytes: number;
  frameBytes: number;
  /** Whether a further frame of this size may follow the planned ones. */
  admits(frames: readonly PlannedFrame[], bytes: number): boolean;
}

/** Packs the quotas into frames, oldest first. A frame has one slice of a flight, so a loss costs only one. */
export function packFrames(flights: readonly Flight[], packing: Packing): Plan {
  const { stations } = packing;
  let entries = flights.map((flight) => {
    const quota = flight.quotaFor(stations);
    const isUnsure = flight.among(stations).some((progress) => progress.isUnsure);
    return { flight, quota, ask: isUnsure && quota.every((count) => count === 0) };
  });
  const frames: PlannedFrame[] = [];
  for (;;) {
    entries = entries.filter(({ quota, ask }) => ask || quota.some((count) => count > 0));
    if (entries.length === 0) return { frames, more: false };
    const frame: PlannedFrame = { pieces: [], bytes: packing.overheadBytes };
    for (const entry of entries) {
      const { flight, quota, ask } = entry;
      const bytes = ask ? ASK_BYTES : flight.itemBytes;
      if (frame.pieces.length > 0 && frame.bytes + bytes > packing.frameBytes) continue;
      const block = ask ? undefined : quota.indexOf(Math.max(...quota));
      if (block === undefined) entry.ask = false;
      else quota[block]!--;
      frame.pieces.push({ flight, block });
      frame.bytes += bytes;
    }
    if (!packing.admits(frames, frame.bytes)) return { frames, more: true };
    frames.push(frame);
  }
}

/** One short frame that finds out whether anybody is there, and what they lack. */
export function packQuestions(
  flights: readonly Flight[],
  overheadBytes: number,
  frameBytes: number,
  withSmall: boolean,
): PlannedFrame {
  const frame: PlannedFrame = { pieces: [], bytes: overheadBytes };
  const limitBytes = Math.min(frameBytes, overheadBytes + (withSmall ? SMALL_PARCEL_BYTES : 0));
  for (const flight of flights) {
    const itself = withSmall && isSmall(flight) && overheadBytes + flight.itemBytes <= frameBytes;
    const bytes = itself ? flight.itemBytes : ASK_BYTES;
    if (frame.pieces.length > 0 && frame.bytes + bytes > limitBytes) break;
    frame.pieces.push({ flight, block: itself ? 0 : undefined });
    frame.bytes += bytes;
  }
  return frame;
}
