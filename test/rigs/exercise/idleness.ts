import { MINUTE, SECOND, type Station } from "../../../src/sim/index.js";
import type { Medium } from "../../../src/sim/medium.js";

const WATCHED_MS = { radio: 20 * MINUTE, ip: 5 * MINUTE };
/** The shortest mean gap between one station's beacons. On IP each goes to every peer. */
const MIN_GAP_MS = { radio: 4 * MINUTE, ip: 6 * SECOND };
const LONGEST_BEACON_BYTES = 128;

/** Watches a net with nothing left to do, and complains of more than a trickle of beacons, or of any write. */
export async function watchIdleness(stations: Station[], media: Medium[]): Promise<string[]> {
  const commits = stations.map(({ store }) => store.writingCommits);
  const before = media.map((medium) => medium.total());
  const watchedMs = Math.max(...media.map(({ traits }) => WATCHED_MS[traits.medium]));
  await stations[0]!.time.runFor(watchedMs);
  const complaints = stations
    .filter(({ store }, at) => store.writingCommits > commits[at]!)
    .map(({ label }) => `${label} wrote to its store with nothing left to do`);
  for (const [at, medium] of media.entries()) {
    const kind = medium.traits.medium;
    const frames = medium.total().frames - before[at]!.frames;
    const bytes = medium.total().bytes - before[at]!.bytes;
    const copies = kind === "ip" ? medium.size - 1 : 1;
    const most = (stations.length * copies * watchedMs) / MIN_GAP_MS[kind];
    if (frames > most || bytes > most * LONGEST_BEACON_BYTES) {
      complaints.push(`${frames} ${kind} frames of ${bytes} B in all with nothing left to do, where ${most} would do`);
    }
  }
  return complaints;
}
