import type { Work } from "../../../src/engine/base/jobs.js";
import { rebuildRecords } from "../../../src/engine/recovery/rebuild.js";
import type { DamagedStore, Gap } from "../../../src/engine/storage/damaged-store.js";
import type { Station } from "../../../src/sim/index.js";
import type { Snapshot } from "../../../src/store/memory-store.js";

export function finish<T>(work: Work<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** What a reader would find of a store that has lost some records. */
export function remainsOf(contents: Snapshot, lost: ReadonlySet<string> = new Set()): DamagedStore {
  const all = [...contents.keys()].sort();
  const keys = all.filter((key) => !lost.has(key));
  const gaps = [...lost].map((key): Gap => [
    keys.findLast((other) => other < key) ?? "",
    keys.find((other) => other > key) ?? "\uffff",
  ]);
  return {
    gaps,
    get: (key) => (lost.has(key) ? undefined : contents.get(key)),
    scan: (prefix) => keys.filter((key) => key.startsWith(prefix)).map((key) => [key, contents.get(key)!]),
  };
}

/** Restarts a simulated station on what recovery makes of its store, without the records that `isLost` picks. */
export function recoverWithout(station: Station, isLost: (key: string) => boolean) {
  const { number, contents } = station.backup();
  const salvaged = new Map<string, Uint8Array>();
  const write = (key: string, value: Uint8Array) => void salvaged.set(key, Buffer.from(value));
  const remains = remainsOf(contents, new Set([...contents.keys()].filter(isLost)));
  const losses = finish(rebuildRecords(remains, write, { station: station.fill.station, wallMs: 0 }));
  station.restore({ number, contents: salvaged });
  return losses;
}
