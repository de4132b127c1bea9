import { audienceBytes } from "../../../protocol/audience.js";
import { packEntry, type BeaconItem } from "../../../protocol/beacon.js";
import { encode } from "../../../protocol/cbor.js";
import { itemBytes, type Item } from "../../../protocol/frame.js";
import type { Advert } from "./advert.js";

const HEARS_HEAD_BYTES = 8;
const LONGEST_ENTRY_BYTES = 32;
/** The versions in a `routes` item, and its array's head, can grow by this much. */
const ROUTES_GROWTH_BYTES = 6;

export interface BeaconContent {
  about: Pick<BeaconItem & { kind: "routes" }, "runTag" | "relays" | "rosterVersion">;
  advert: Advert;
  /** Ascending. */
  hears: number[];
  others: Item[];
}

/** The items of a beacon, as frames. What `mostFrames` leaves out of the advertisement stays unsent. */
export function beaconFrames(
  { about, advert, hears, others }: BeaconContent,
  nowMs: number,
  roomBytes: number,
  mostFrames: number,
): Item[][] {
  const frames: Item[][] = [];
  let leftBytes = 0;
  const add = (item: Item): void => {
    if (itemBytes(item) > leftBytes) {
      frames.push([]);
      leftBytes = roomBytes;
    }
    frames.at(-1)!.push(item);
    leftBytes -= itemBytes(item);
  };
  const headBytes =
    itemBytes({ kind: "routes", ...about, after: advert.version, through: advert.version, entries: [] }) +
    ROUTES_GROWTH_BYTES;
  let latest = -1;
  const addRoutes = (): void => {
    let entryBytes = (leftBytes >= headBytes + LONGEST_ENTRY_BYTES ? leftBytes : roomBytes) - headBytes;
    let count = 0;
    const part = advert.takeUnsent(nowMs, (entry) => {
      entryBytes -= encode(packEntry(entry)).length;
      return count++ === 0 || entryBytes >= 0;
    });
    // Only numbers that no honest net reaches make one entry too long for a frame. It goes without its news of an absence.
    if (part.entries.length === 1 && itemBytes({ kind: "routes", ...about, ...part }) > roomBytes) {
      Object.assign(part.entries[0]!, { awaySeconds: 0, rosterVersion: 1 });
    }
    latest = part.through;
    add({ kind: "routes", ...about, ...part });
  };
  do addRoutes();
  while (advert.unsent.length > 0 && frames.length < mostFrames);
  // Only the last frames show a neighbour that there is a version to miss, so the end is always stated.
  if (advert.unsent.length === 0 && latest < advert.version) addRoutes();
  for (const item of [...hearsItems(hears, roomBytes - HEARS_HEAD_BYTES), ...others]) add(item);
  return frames;
}

function hearsItems(stations: number[], roomBytes: number, first = 1, last = Infinity): BeaconItem[] {
  if (audienceBytes(stations) <= roomBytes) return [{ kind: "hears", first, last, stations }];
  const half = stations.length >> 1;
  const middle = stations[half]!;
  return [
    ...hearsItems(stations.slice(0, half), roomBytes, first, middle - 1),
    ...hearsItems(stations.slice(half), roomBytes, middle, last),
  ];
}
