import { BoundedMap, Deadlines, type Context } from "../base/index.js";
import type { Flood } from "../multicast/index.js";
import { jittered } from "./jitter.js";
import type { Locations } from "./locations.js";
import type { Residents } from "./residents.js";

/** A claim is said again after so many of the slowest link's round trips, in case it was lost. */
export const REPEAT_ROUND_TRIPS = 3;
const MAX_REMEMBERED = 16_384;
const RESTART_WAIT_MS = 5000;
const REMINDER = { firstRoundTrips: 30, longestMs: 60 * 60_000 };

/** Decides when the net is told where this station's listeners are. */
export class Announcer {
  private readonly repeats: Deadlines<string>;
  private readonly latest = new BoundedMap<string, { atMs: number; reminders: number }>(MAX_REMEMBERED);

  constructor(
    private readonly context: Context,
    private readonly flood: Flood,
    private readonly locations: Locations,
    private readonly residents: Residents,
  ) {
    this.repeats = new Deadlines(context.timers);
    // The last run may have ended before its word got out.
    for (const listener of residents.all) if (residents.get(listener)?.unannounced) this.sayOnce(listener);
  }

  changed(listener: string): void {
    this.markUnannounced(listener, true);
    this.say(listener, 0);
    this.repeats.set(listener, this.context.timers.nowMs + this.pauseMs());
  }

  /** Once in a run, since the store may have been restored, and another station may have the name now. */
  sayOnce(listener: string): void {
    if (this.latest.has(listener) || this.repeats.has(listener)) return;
    this.repeats.set(listener, this.context.timers.nowMs + jittered(this.context, RESTART_WAIT_MS));
  }

  /** Many may ask at once, and one answer serves them all. Returns whether it was said. */
  sayAgain(listener: string): boolean {
    if ((this.latest.get(listener)?.atMs ?? -Infinity) + this.flood.roundTripMs / 2 > this.context.timers.nowMs)
      return false;
    this.say(listener);
    return true;
  }

  /** Two stations can have one name and not know it, as after a restore. Reminders end that wherever it matters. */
  eventsCame(listener: string): void {
    const latest = this.latest.get(listener);
    if (!latest || this.repeats.has(listener)) return this.sayOnce(listener);
    const firstMs = REMINDER.firstRoundTrips * this.flood.roundTripMs;
    const waitMs = Math.min(firstMs * 2 ** latest.reminders, Math.max(REMINDER.longestMs, firstMs));
    const { nowMs } = this.context.timers;
    if (latest.atMs + waitMs > nowMs) return;
    latest.reminders++;
    // Both may get their events at the same moments, and be out of each other's range.
    this.repeats.set(listener, nowMs + this.pauseMs());
  }

  advance(): void {
    for (const listener of this.repeats.takeDue()) {
      this.markUnannounced(listener, false);
      this.say(listener);
    }
  }

  private markUnannounced(listener: string, unannounced: boolean): void {
    const resident = this.residents.get(listener);
    if (resident && (resident.unannounced ?? false) !== unannounced)
      this.residents.set(listener, { ...resident, unannounced });
  }

  private pauseMs(): number {
    return jittered(this.context, REPEAT_ROUND_TRIPS * this.flood.roundTripMs);
  }

  private say(listener: string, reminders = this.latest.get(listener)?.reminders ?? 0): void {
    const location = this.locations.of(listener);
    if (location) this.flood.announce({ kind: "location", listener, ...location });
    this.latest.delete(listener);
    if (this.residents.owns(listener)) this.latest.set(listener, { atMs: this.context.timers.nowMs, reminders });
  }
}
