const MAX_PAUSE_MS = 3_600_000;

/** A pause between tries that doubles with each try, up to an hour. */
export class DoublingPause {
  untilMs = -Infinity;
  private factor = 1;

  start(nowMs: number, firstMs: number): void {
    const pauseMs = firstMs * this.factor;
    this.untilMs = nowMs + Math.min(pauseMs, MAX_PAUSE_MS);
    if (pauseMs < MAX_PAUSE_MS) this.factor *= 2;
  }
}
