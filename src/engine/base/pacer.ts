/** A token bucket. It allows a burst of work, and after that one piece of work in each gap. */
export class Pacer {
  private tokens: number;
  private countedAtMs = -Infinity;

  constructor(private readonly burst: number) {
    this.tokens = burst;
  }

  /** Takes a token and returns `nowMs`. If there is no token, returns when there will be one. */
  take(nowMs: number, gapMs: number): number {
    this.tokens = Math.min(this.tokens + (nowMs - this.countedAtMs) / Math.max(gapMs, 1), this.burst);
    this.countedAtMs = nowMs;
    if (this.tokens < 1) return nowMs + Math.ceil((1 - this.tokens) * gapMs) + 1;
    this.tokens--;
    return nowMs;
  }
}
