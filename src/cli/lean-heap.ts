import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both halves. V8 would take 32 MB, which is no faster, since a message outlives any young generation. */
const BUSY_YOUNG_BYTES = 8 << 20;
const BALLAST = { arrays: 256, length: 4096 };

/** Loads a long-running program with V8 set for a small box. It saves about 20 MB when idle and 70 MB under load. */
export async function loadLean<T>(load: () => Promise<T>): Promise<T> {
  // Left to itself, V8 lets the old generation grow to four times what is live before it collects.
  setFlagsFromString("--heap-growing-percent=130 --no-parallel-scavenge");
  // Loading would grow the young generation and start the optimising compiler, and neither gives its memory back.
  setFlagsFromString("--semi-space-growth-factor=1 --max-optimized-bytecode-size=0");
  try {
    return await load();
  } finally {
    setFlagsFromString(`--max-optimized-bytecode-size=${60 * 1024}`);
    // Two collections in one turn of the event loop mean work. V8 shrinks the young generation again when idle.
    new PerformanceObserver((collections) => collections.getEntries().length > 1 && growYoung()).observe({
      type: "gc",
    });
  }
}

/** A running V8 takes no limit on the young generation, so it may grow only here, where each step is seen. */
function growYoung(): void {
  const isSmall = (): boolean =>
    getHeapSpaceStatistics().some((space) => space.space_name === "new_space" && space.space_size < BUSY_YOUNG_BYTES);
  if (!isSmall()) return;
  setFlagsFromString("--semi-space-growth-factor=2");
  const survivors: number[][] = [];
  while (isSmall() && survivors.length < BALLAST.arrays) survivors.push(new Array<number>(BALLAST.length).fill(0));
  setFlagsFromString("--semi-space-growth-factor=1");
}
