/** Lets a burst of repeated work through, and after that one piece in each gap. */
export class Pacer {
  private turns: number;
  private countedAtMs = -Infinity;

  constructor(private readonly burst: number) {
    this.turns = burst;
  }

  /** Returns when the next turn is. If that is now, the turn is taken. */
  take(nowMs: number, gapMs: number): number {
    this.turns = Math.min(this.turns + (nowMs - this.countedAtMs) / Math.max(gapMs, 1), this.burst);
    this.countedAtMs = nowMs;
    if (this.turns < 1) return nowMs + Math.ceil((1 - this.turns) * gapMs) + 1;
    this.turns--;
    return nowMs;
  }
}
