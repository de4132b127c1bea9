import type { Clock } from "../gateway/clock.js";
import { Agenda } from "./agenda.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const START_OF_DAY_ONE = Date.UTC(2026, 2, 12, 9, 30);
/** So that signals and a test runner's timers get their turn. */
const EVENTS_BETWEEN_BREATHS = 20_000;

interface Waiter {
  holds(): boolean;
  resolve(): void;
  reject(error: unknown): void;
}

/** True time in a simulation. It jumps from one alarm to the next, and moves only while someone waits on it. */
export class VirtualTime implements Clock {
  private currentMs = 0;
  private readonly agenda = new Agenda();
  private readonly waiters = new Set<Waiter>();
  private running = false;
  private events = 0;

  nowMs(): number {
    return this.currentMs;
  }

  wallMs(): number {
    return START_OF_DAY_ONE + this.currentMs;
  }

  alarm(atMs: number, ring: () => void): () => void {
    if (Number.isNaN(atMs)) throw new Error("an alarm was set for a time that is not a number");
    const appointment = this.agenda.book(Math.max(atMs, this.currentMs), ring);
    return () => (appointment.ring = undefined);
  }

  after(delayMs: number, ring: () => void): () => void {
    return this.alarm(this.currentMs + delayMs, ring);
  }

  async runFor(durationMs: number): Promise<void> {
    await this.runAtMost(durationMs, () => false);
  }

  /** Throws if it has not come true in time. */
  async runUntil(holds: () => unknown, withinMs = 2 * HOUR): Promise<void> {
    if (await this.runAtMost(withinMs, holds)) return;
    throw new Error(`Still not true after ${withinMs / SECOND} s of virtual time: ${holds.toString()}`);
  }

  /** Says whether it came true. Any number of callers may wait at once. */
  async runAtMost(durationMs: number, holds: () => unknown): Promise<boolean> {
    let held = false;
    let late = false;
    const cancel = this.after(durationMs, () => (late = true));
    await new Promise<void>((resolve, reject) => {
      this.waiters.add({ holds: () => (held = Boolean(holds())) || late, resolve, reject });
      if (!this.running) void this.run();
    }).finally(cancel);
    return held;
  }

  /** Ends the simulation from a place where a throw would be caught by the code under test. */
  abort(error: Error): void {
    this.after(0, () => {
      throw error;
    });
  }

  private async run(): Promise<void> {
    this.running = true;
    try {
      // From here on this runs as a promise job, which `promisesSettled` relies on.
      await Promise.resolve();
      for (await promisesSettled(); this.waiters.size > 0; await promisesSettled()) {
        if (this.releaseWaiters()) continue;
        // Every waiter has an alarm of its own, so there is a next one.
        const next = this.agenda.takeNext()!;
        this.currentMs = next.atMs;
        next.ring?.();
        if (++this.events % EVENTS_BETWEEN_BREATHS === 0) await new Promise((resume) => setImmediate(resume));
      }
    } catch (error) {
      for (const waiter of this.waiters) waiter.reject(error);
      this.waiters.clear();
    }
    this.running = false;
  }

  private releaseWaiters(): boolean {
    const waiting = this.waiters.size;
    for (const waiter of this.waiters) {
      if (!waiter.holds()) continue;
      this.waiters.delete(waiter);
      waiter.resolve();
    }
    return this.waiters.size < waiting;
  }
}

/** Node runs a tick that a promise job queued only once no promise job is left. */
function promisesSettled(): Promise<void> {
  return new Promise((resume) => process.nextTick(resume));
}
