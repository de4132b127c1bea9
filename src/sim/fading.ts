import type { SeededRandom } from "./seeded-random.js";

/** Mean lengths of the two states of a path. Nothing gets through a fade. */
export interface Fading {
  clearMs: number;
  fadeMs: number;
}

/** The path between two radios, which is clear and faded by turns (a Gilbert model in continuous time). */
export class FadingPath {
  private fadeStartsMs: number;
  private fadeEndsMs: number;

  constructor(
    private readonly fading: Fading,
    private readonly random: SeededRandom,
    nowMs: number,
  ) {
    const fadedNow = random.chance(fading.fadeMs / (fading.fadeMs + fading.clearMs));
    this.fadeStartsMs = nowMs + (fadedNow ? 0 : random.exponential(fading.clearMs));
    this.fadeEndsMs = this.fadeStartsMs + random.exponential(fading.fadeMs);
  }

  /** Ask in order of time. */
  fadesDuring(startMs: number, endMs: number): boolean {
    while (this.fadeEndsMs <= startMs) {
      this.fadeStartsMs = this.fadeEndsMs + this.random.exponential(this.fading.clearMs);
      this.fadeEndsMs = this.fadeStartsMs + this.random.exponential(this.fading.fadeMs);
    }
    return this.fadeStartsMs < endMs;
  }
}
