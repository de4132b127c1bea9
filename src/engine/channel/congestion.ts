const FIRST_WINDOW = 16;
const MIN_WINDOW = 4;
const MAX_WINDOW = 512;
/** More than this in the network's queues only delays what is urgent. */
const QUEUE_MS = 300;
const FIRST_TIMEOUT_MS = 500;
/** An answer waits for the other box's disk. */
const MIN_TIMEOUT_MS = 200;
const MAX_TIMEOUT_MS = 10_000;

/** How many frames may be on their way to one IP neighbour: slow start, then additive increase (RFC 5681, 6298). */
export class Congestion {
  roundTripMs: number | undefined;
  private variationMs = 0;
  private window = FIRST_WINDOW;
  private threshold = MAX_WINDOW;
  private inFlight: { frame: number; atMs: number }[] = [];
  /** Frames given up on, kept so that a late answer can teach a longer round trip. */
  private overdue: { frame: number; atMs: number }[] = [];
  private recoveredAfter = -1;
  private progressAtMs = 0;

  private leastRoundTripMs = Infinity;

  /** `frameMs` is what a full frame takes at the link's stated rate. */
  constructor(private readonly frameMs: number) {}

  get room(): number {
    return Math.floor(this.window) - this.inFlight.length;
  }

  get idle(): boolean {
    return this.inFlight.length === 0;
  }

  get framesPerMs(): number {
    return this.window / Math.max(this.roundTripMs ?? FIRST_TIMEOUT_MS, 1);
  }

  get deadlineMs(): number {
    if (this.idle) return Infinity;
    const timeoutMs =
      this.roundTripMs === undefined ? FIRST_TIMEOUT_MS : 1.25 * this.roundTripMs + 4 * this.variationMs;
    return this.progressAtMs + Math.min(Math.max(timeoutMs, MIN_TIMEOUT_MS), MAX_TIMEOUT_MS);
  }

  sent(frame: number, nowMs: number): void {
    if (this.idle) this.progressAtMs = nowMs;
    this.inFlight.push({ frame, atMs: nowMs });
  }

  answered(echo: number, nowMs: number): void {
    const echoed =
      this.inFlight.find(({ frame }) => frame === echo) ?? this.overdue.find(({ frame }) => frame === echo);
    if (!echoed) return;
    const sampleMs = nowMs - echoed.atMs;
    this.leastRoundTripMs = Math.min(this.leastRoundTripMs, sampleMs);
    const meanMs = this.roundTripMs ?? sampleMs;
    this.variationMs += (Math.abs(sampleMs - meanMs) - this.variationMs) / 4;
    this.roundTripMs = meanMs + (sampleMs - meanMs) / 8;
    this.progressAtMs = nowMs;
    const before = this.inFlight.length;
    this.inFlight = this.inFlight.filter(({ frame }) => frame > echo);
    // A window that is not being used has proved nothing.
    if (before * 2 < this.window) return;
    const gain = (before - this.inFlight.length) / (this.window < this.threshold ? 1 : this.window);
    const usefulFrames = Math.max((this.leastRoundTripMs + QUEUE_MS) / this.frameMs, MIN_WINDOW);
    this.window = Math.min(this.window + gain, usefulFrames, MAX_WINDOW);
  }

  /** Losses among the frames that were already out count once. */
  lost(frame: number, latestFrame: number): void {
    if (frame <= this.recoveredAfter) return;
    this.recoveredAfter = latestFrame;
    this.window = this.threshold = Math.max(this.window * 0.7, MIN_WINDOW);
  }

  timedOut(): void {
    this.overdue = [...this.overdue, ...this.inFlight].slice(-MAX_WINDOW);
    this.inFlight = [];
    this.threshold = Math.max(this.window * 0.7, this.threshold * 0.7, MIN_WINDOW);
    this.window = MIN_WINDOW;
  }
}
