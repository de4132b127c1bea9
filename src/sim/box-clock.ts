import type { Clock } from "../gateway/clock.js";
import type { VirtualTime } from "./virtual-time.js";

const ROUNDING_MS = 1e-6;

/** Time as one box sees it: a monotonic clock that starts anywhere at each boot, and a wall clock that may be wrong. */
export class BoxClock implements Clock {
  private offsetMs = 0;
  private wallErrorMs = 0;

  constructor(private readonly time: VirtualTime) {}

  restartAt(originMs: number): void {
    this.offsetMs = originMs - this.time.nowMs();
  }

  setWall(wallMs: number): void {
    this.wallErrorMs = wallMs - this.time.wallMs();
  }

  nowMs(): number {
    return this.time.nowMs() + this.offsetMs;
  }

  wallMs(): number {
    return Math.round(this.time.wallMs() + this.wallErrorMs);
  }

  alarm(atMs: number, ring: () => void): () => void {
    return this.time.alarm(atMs - this.offsetMs + ROUNDING_MS, ring);
  }
}
