/** Lets bytes out at a rate. Sending may run up to `aheadMs` ahead of that rate. */
export class RateLimiter {
  /** When all that has been sent will have passed. */
  freeAtMs = -Infinity;

  /** `rate` is in bytes a millisecond. */
  constructor(public rate: number) {}

  /** A frame may go while this is not negative. */
  roomBytes(nowMs: number, aheadMs: number): number {
    return (aheadMs - Math.max(this.freeAtMs - nowMs, 0)) * this.rate;
  }

  /** When it is worth a step to send more. */
  refillAtMs(aheadMs: number): number {
    return this.freeAtMs - (aheadMs * 2) / 3;
  }

  add(atMs: number, bytes: number): void {
    this.freeAtMs = Math.max(this.freeAtMs, atMs) + bytes / this.rate;
  }
}
