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
  /** The listener's recorded station has said that it does not have it. */
  isDisclaimed?: boolean;
}

/** Asks the net about listeners whose events are not getting through, since a move's announcement can be lost. */
export class Seeker {
  private readonly pacer = new Pacer(IDLE_PACE.burst);
  /** The listeners that have unsettled events. */
  private readonly seeks = new Map<string, Seek>();

  constructor(private readonly parts: ListenerParts) {
    for (const { record } of parts.outbox.open) this.watch(record.topic.listener, true);
  }

  isAwaited(listener: string): boolean {
    return this.seeks.has(listener);
  }

  isDisclaimed(listener: string): boolean {
    return this.seeks.get(listener)?.isDisclaimed === true;
  }

  watch(listener: string, isIdle = false): void {
    if (this.seeks.has(listener)) return;
    const waitMs = this.parts.locations.of(listener) ? 4 * SEEK.firstMs : 0;
    this.seeks.set(listener, { atMs: this.parts.context.timers.nowMs + waitMs, waitMs: SEEK.firstMs, isIdle });
  }

  /** Starts the wait again, because an event has passed. */
  passed(listener: string): void {
    this.seeks.delete(listener);
    this.watch(listener);
  }

  setDisclaimed(listener: string, isDisclaimed: boolean): void {
    const seek = this.seeks.get(listener);
    if (!seek) return;
    if (isDisclaimed && !seek.isDisclaimed)
      Object.assign(seek, { atMs: this.parts.context.timers.nowMs, isIdle: false });
    seek.isDisclaimed = isDisclaimed;
  }

  advance(): void {
    const { context, flood, outbox } = this.parts;
    const { timers } = context;
    const { nowMs } = timers;
    for (const { atMs } of this.seeks.values()) if (nowMs < atMs) timers.wakeAt(atMs);
    const due = [...this.seeks].filter(([, { atMs }]) => atMs <= nowMs).sort(([, a], [, b]) => a.atMs - b.atMs);
    let allowedAtMs = nowMs;
    for (const [listener, seek] of due) {
      if (seek.isIdle && allowedAtMs > nowMs) continue;
      if (outbox.streamsTo(listener).length === 0) {
        this.seeks.delete(listener);
        continue;
      }
      if (seek.isDisclaimed || !this.isReachable(listener)) {
        if (seek.isIdle) allowedAtMs = this.pacer.take(nowMs, IDLE_PACE.roundTrips * flood.roundTripMs);
        if (seek.isIdle && allowedAtMs > nowMs) continue;
        flood.announce({ kind: "seek", listener });
      }
      seek.waitMs = Math.min(2 * seek.waitMs, SEEK.maxMs);
      seek.isIdle ||= seek.waitMs > SEEK.idleAfterMs;
      seek.atMs = nowMs + jittered(context, Math.max(seek.waitMs, flood.roundTripMs));
      timers.wakeAt(seek.atMs);
    }
    if (allowedAtMs > nowMs) timers.wakeAt(allowedAtMs);
  }

  private isReachable(listener: string): boolean {
    const { directory, reach, locations } = this.parts;
    const station = locations.of(listener)?.station;
    return station !== undefined && directory.has(station) && reach.obstacle(station) === undefined;
  }
}
