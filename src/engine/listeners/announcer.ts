import type { Location } from "../../../protocol/event-records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { Deadlines, type Context } from "../base/index.js";
import type { Flood } from "../multicast/index.js";
import type { EventOutbox } from "../outbox/index.js";
import { provenFrom } from "./heirs.js";
import type { Locations } from "./locations.js";
import type { Residents } from "./residents.js";

/** A claim is repeated after this many round trips of the slowest link, in case it was lost. */
export const REPEAT_ROUND_TRIPS = 3;
const MAX_REMEMBERED = 16_384;
const RESTART_WAIT_MS = 5000;
const REMINDER = { firstRoundTrips: 30, maxMs: 60 * 60_000 };

/** Varies a wait at random. Nothing acknowledges a flood, so two stations that repeat in step would always collide. */
export const jittered = ({ random }: Context, waitMs: number): number => waitMs * (0.75 + random.fraction() / 2);

/** Decides when the net is told where this station's listeners are. */
export class Announcer {
  private readonly repeats: Deadlines<string>;
  private readonly latest = new BoundedMap<string, { atMs: number; reminders: number }>(MAX_REMEMBERED);

  constructor(
    private readonly context: Context,
    private readonly flood: Flood,
    private readonly outbox: EventOutbox,
    private readonly locations: Locations,
    private readonly residents: Residents,
  ) {
    this.repeats = new Deadlines(context.timers);
    // The last run may have ended before it had announced a claim.
    for (const listener of residents.all) if (residents.get(listener)?.unannounced) this.announceOnce(listener);
  }

  /** The claim as other stations are told it. */
  claimOf(listener: string): Location | undefined {
    const location = this.locations.of(listener);
    return location && { ...location, blind: this.blindnessOf(listener) };
  }

  /** Whether the listener was taken over here in ignorance, and some station may yet object. */
  blindnessOf(listener: string): Location["blind"] {
    const bid = this.residents.get(listener)?.bid;
    if (bid?.isNew) return "new";
    return bid?.notice !== undefined && this.outbox.isPending(bid.notice) ? "standing" : undefined;
  }

  announceChange(listener: string): void {
    this.markUnannounced(listener, true);
    this.announce(listener, 0);
    this.repeats.set(listener, this.context.timers.nowMs + this.pauseMs());
  }

  /** Announces a listener once in a run, since the store may have been restored and the name taken elsewhere. */
  announceOnce(listener: string): void {
    if (this.latest.has(listener) || this.repeats.has(listener)) return;
    this.repeats.set(listener, this.context.timers.nowMs + jittered(this.context, RESTART_WAIT_MS));
  }

  /** Announces a listener unless that was just done, since one answer serves all who ask. Returns whether it did. */
  announceAgain(listener: string): boolean {
    const isDue =
      (this.latest.get(listener)?.atMs ?? -Infinity) + this.flood.roundTripMs / 2 <= this.context.timers.nowMs;
    if (isDue) this.announce(listener);
    return isDue;
  }

  /** The answer goes twice, since without carrier sense the first can meet the relayed question every time. */
  answerSeek(listener: string): void {
    if (this.announceAgain(listener) && !this.repeats.has(listener))
      this.repeats.set(listener, this.context.timers.nowMs + this.pauseMs());
  }

  /** Repeats a claim, ever more rarely, while events come. Two stations may have one name, as after a restore. */
  eventsCame(listener: string): void {
    const latest = this.latest.get(listener);
    if (!latest || this.repeats.has(listener)) return this.announceOnce(listener);
    const firstMs = REMINDER.firstRoundTrips * this.flood.roundTripMs;
    const waitMs = Math.min(firstMs * 2 ** latest.reminders, Math.max(REMINDER.maxMs, firstMs));
    const { nowMs } = this.context.timers;
    if (latest.atMs + waitMs > nowMs) return;
    latest.reminders++;
    // The pause is random, because both stations may get events at the same moments and not hear each other.
    this.repeats.set(listener, nowMs + this.pauseMs());
  }

  advance(): void {
    for (const listener of this.repeats.takeDue()) {
      this.markUnannounced(listener, false);
      this.announce(listener);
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

  private announce(listener: string, reminders = this.latest.get(listener)?.reminders ?? 0): void {
    const claim = this.claimOf(listener);
    if (claim) {
      // A listener that changes its standby as it arrives has yet to show the warrant for its move.
      const isOwnLast = claim.warrants?.at(-1)?.epoch === claim.epoch && claim.warrants.at(-1)!.by === claim.station;
      this.flood.announce({ kind: "location", listener, ...provenFrom(claim, claim.epoch - Number(isOwnLast)) });
    }
    this.latest.delete(listener);
    if (this.residents.owns(listener)) this.latest.set(listener, { atMs: this.context.timers.nowMs, reminders });
  }
}
