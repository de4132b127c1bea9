import type { Gap, Remains, Work } from "../../src/engine/salvage/remains.js";
import type { Snapshot } from "../../src/store/memory-store.js";

export function finish<T>(work: Work<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** What a reader would find of a store that has lost some records. */
export function remainsOf(contents: Snapshot, lost: ReadonlySet<string> = new Set()): Remains {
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
