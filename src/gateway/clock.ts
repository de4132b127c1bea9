export interface Clock {
  /** Monotonic time, from any origin. */
  nowMs(): number;
  /** The date and time, which are shown to people and used for nothing else. */
  wallMs(): number;
  /** Calls `ring` once, later, at or after `atMs`. Returns a function that cancels it. */
  alarm(atMs: number, ring: () => void): () => void;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: () => performance.now(),
  wallMs: () => Date.now(),
  alarm(atMs, ring) {
    let timer: NodeJS.Timeout;
    // Node's timers can fire a fraction of a millisecond early, and overflow after 24 days.
    const arm = (): void => {
      const delayMs = Math.min(Math.ceil(atMs - performance.now()), MAX_TIMER_MS);
      timer = setTimeout(() => (performance.now() < atMs ? arm() : ring()), Math.max(delayMs, 0));
    };
    arm();
    return () => clearTimeout(timer);
  },
};
