import { COMMAND_TTL_MS } from "../../../protocol/api/listener-limits.js";
import type { Location } from "../../../protocol/event-records.js";
import { Deadlines } from "../base/index.js";
import type { ListenerParts } from "./parts.js";

/** How long a receipt from an instance that has ended, or the claim of one that is running, has to come. */
const WAIT_ROUND_TRIPS = 2;
const REASON = "the listener that it was for has ended";

export const hasEnded = (location: Location | undefined): boolean =>
  location?.phase === "vacant" && location.instance !== undefined;

/**
 * Keeps the events for one instance of a name, such as an agent, from any later listener of that name. Their sender
 * cancels them. A new instance has a new registration, so it refuses what was sealed before its sender knew of it.
 */
export class Instances {
  private readonly sweeps: Deadlines<string>;

  constructor(private readonly parts: ListenerParts) {
    this.sweeps = new Deadlines(parts.context.timers);
    for (const { record } of parts.outbox.open) this.planSweep(record.topic.listener);
  }

  /** Whether the event with that number must not go to whoever has the name now. It is then soon cancelled. */
  holdBack(listener: string, number: number): boolean {
    const { locations } = this.parts;
    const isOutlived = number < locations.firstEventOf(listener) || hasEnded(locations.of(listener));
    if (isOutlived) this.planSweep(listener);
    return isOutlived;
  }

  /** An event for an ended instance waits while the net is asked, since this station may have missed a later one. */
  emitted(listener: string, application: string | undefined): void {
    if (!hasEnded(this.parts.locations.of(listener))) return;
    if (!this.sweeps.has(listener)) this.parts.flood.announce({ kind: "seek", listener }, application);
    this.planSweep(listener);
  }

  /** Decides which events are for the listener of a new claim. Call it when that has been recorded. */
  changed(listener: string, before: Location | undefined, after: Location): void {
    const { locations, outbox, storage } = this.parts;
    const isSame = before?.instance?.id === after.instance?.id && hasEnded(before) === hasEnded(after);
    if (isSame) return;
    const wasUnheld = !before || before.phase === "vacant";
    const first = wasUnheld && after.phase !== "vacant" ? this.firstFor(listener, before, after) : undefined;
    locations.mark(listener, { firstEvent: first ?? storage.counters.nextMessage });
    if (outbox.streamsTo(listener).length > 0) this.planSweep(listener);
    // These were emitted before the name was known to be an instance's.
    if (first !== undefined)
      for (const event of outbox.unsettledTo(listener))
        if (event.number >= first) outbox.limitLifetime(event, COMMAND_TTL_MS);
  }

  advance(): void {
    const { context, locations, outbox } = this.parts;
    for (const listener of [...this.sweeps.takeDue()]) {
      const [first, isOver] = [locations.firstEventOf(listener), hasEnded(locations.of(listener))];
      for (const event of first > 0 || isOver ? outbox.unsettledTo(listener) : []) {
        const hasWaited = context.timers.poweredMs - event.acceptedAtMs >= this.waitMs;
        if (event.number < first || (isOver && hasWaited)) outbox.cancelEvent(event, REASON);
        else if (isOver) this.planSweep(listener);
        context.timers.wakeNow();
      }
    }
  }

  /** Of the events that were emitted while no listener was known, the first that came after this one began. */
  private firstFor(listener: string, before: Location | undefined, { instance }: Location): number | undefined {
    const { context, locations, outbox } = this.parts;
    if (!instance) return undefined;
    const floor = locations.firstEventOf(listener);
    if (instance.isFirst && !before?.instance) return floor;
    // Powered time leaves out the time between runs, so it cannot date an earlier run's events.
    const beganAtMs = context.timers.poweredMs - instance.ageMs;
    const numbers = outbox
      .unsettledTo(listener)
      .filter(({ run, number, acceptedAtMs }) => run === context.run && number >= floor && acceptedAtMs > beganAtMs)
      .map(({ number }) => number);
    return numbers.length > 0 ? numbers.reduce((a, b) => Math.min(a, b)) : undefined;
  }

  private get waitMs(): number {
    return WAIT_ROUND_TRIPS * this.parts.flood.roundTripMs;
  }

  private planSweep(listener: string): void {
    const { timers } = this.parts.context;
    if (!this.sweeps.has(listener)) this.sweeps.set(listener, timers.nowMs + this.waitMs);
    timers.wakeAt(this.sweeps.get(listener)!);
  }
}
