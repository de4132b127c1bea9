const MEMORY_MS = 15_000;

/** The share of the time for which a radio channel has lately been in use, as far as this station hears. */
export class Load {
  private share = 0;
  private countedAtMs = -Infinity;

  at(nowMs: number): number {
    return this.share * Math.exp((this.countedAtMs - nowMs) / MEMORY_MS);
  }

  add(nowMs: number, airMs: number): void {
    this.share = this.at(nowMs) + airMs / MEMORY_MS;
    this.countedAtMs = nowMs;
  }
}
