import { Pacer } from "../base/index.js";
import { jittered } from "./announcer.js";
import type { ListenerParts } from "./parts.js";

const SEEK = { firstMs: 2000, maxMs: 15 * 60_000, idleAfterMs: 16_000 };
/** After a burst, all searches for listeners that stay missing together use one round trip in `roundTrips`. */
const IDLE_PACE = { burst: 16, roundTrips: 40 };

interface Seek {
  atMs: number;
  waitMs: number;
  isIdle: boolean;
  denial?: Denial;
  /** Another station's claim was refused. It may prove true, so it is asked for again. */
  isDoubted?: boolean;
}

/** The listener's recorded station has said that it does not have it. `freed`: any station may have the name now. */
type Denial = "absent" | "freed";

/** Asks the net about listeners whose events are not getting through, since a move's announcement can be lost. */
export class Seeker {
  private readonly pacer = new Pacer(IDLE_PACE.burst);
  /** The listeners that have unsettled events. */
  private readonly seeks = new Map<string, Seek>();
  /** No search is to be made before this, so that a step need not go through them all. */
  private nextAtMs = Infinity;

  constructor(private readonly parts: ListenerParts) {
    for (const { record } of parts.outbox.open) this.watch(record.topic.listener, true);
  }

  isAwaited(listener: string): boolean {
    return this.seeks.has(listener);
  }

  denialOf(listener: string): Denial | undefined {
    return this.seeks.get(listener)?.denial;
  }

  watch(listener: string, isIdle = false): void {
    if (this.seeks.has(listener)) return;
    const waitMs = this.parts.locations.of(listener) ? 4 * SEEK.firstMs : 0;
    const atMs = this.parts.context.timers.nowMs + waitMs;
    this.seeks.set(listener, { atMs, waitMs: SEEK.firstMs, isIdle });
    this.lookBy(atMs);
  }

  /** Starts the wait again, because an event has passed. */
  passed(listener: string): void {
    this.seeks.delete(listener);
    this.watch(listener);
  }

  setDenial(listener: string, denial: Denial | undefined): void {
    const seek = this.seeks.get(listener);
    if (!seek || seek.denial === denial || (seek.denial === "freed" && denial)) return;
    if (denial) Object.assign(seek, { atMs: this.parts.context.timers.nowMs, isIdle: false });
    seek.denial = denial;
    this.lookBy(seek.atMs);
  }

  setDoubted(listener: string): void {
    const seek = this.seeks.get(listener)!;
    if (seek.isDoubted) return;
    const atMs = Math.min(seek.atMs, this.parts.context.timers.nowMs + 2 * this.parts.flood.roundTripMs);
    Object.assign(seek, { atMs, waitMs: SEEK.firstMs, isIdle: false, isDoubted: true });
    this.lookBy(atMs);
  }

  /** A new claim undoes a denial. A doubt ends only once some station has the listener. */
  relocated(listener: string, isVacant: boolean): void {
    const seek = this.seeks.get(listener);
    if (seek) Object.assign(seek, { denial: undefined, isDoubted: seek.isDoubted && isVacant });
  }

  advance(): void {
    const { timers } = this.parts.context;
    if (this.nextAtMs <= timers.nowMs) this.seekDue(timers.nowMs);
    timers.wakeAt(this.nextAtMs);
  }

  private lookBy(atMs: number): void {
    this.nextAtMs = Math.min(this.nextAtMs, atMs);
  }

  private seekDue(nowMs: number): void {
    const { context, flood, outbox } = this.parts;
    this.nextAtMs = Infinity;
    for (const { atMs } of this.seeks.values()) if (nowMs < atMs) this.lookBy(atMs);
    const due = [...this.seeks].filter(([, { atMs }]) => atMs <= nowMs).sort(([, a], [, b]) => a.atMs - b.atMs);
    let allowedAtMs = nowMs;
    for (const [listener, seek] of due) {
      if (seek.isIdle && allowedAtMs > nowMs) continue;
      const stream = outbox.firstStreamTo(listener);
      if (!stream) {
        this.seeks.delete(listener);
        continue;
      }
      if (seek.denial || seek.isDoubted || !this.isReachable(listener)) {
        if (seek.isIdle) allowedAtMs = this.pacer.take(nowMs, IDLE_PACE.roundTrips * flood.roundTripMs);
        if (seek.isIdle && allowedAtMs > nowMs) continue;
        flood.announce({ kind: "seek", listener }, stream.record.application);
      }
      seek.waitMs = Math.min(2 * seek.waitMs, SEEK.maxMs);
      seek.isIdle ||= seek.waitMs > SEEK.idleAfterMs;
      seek.atMs = nowMs + jittered(context, Math.max(seek.waitMs, flood.roundTripMs));
      this.lookBy(seek.atMs);
    }
    if (allowedAtMs > nowMs) this.lookBy(allowedAtMs);
  }

  private isReachable(listener: string): boolean {
    const { directory, reach, locations } = this.parts;
    const station = locations.of(listener)?.station;
    return station !== undefined && directory.has(station) && reach.obstacle(station) === undefined;
  }
}
