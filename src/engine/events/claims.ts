import { RESERVED, type EventRecord, type Location } from "../../../protocol/event-records.js";
import type { GatewayMessage } from "../../../protocol/hand-off.js";
import type { Context } from "../context.js";
import type { Flood } from "../custody/flood.js";
import type { Delivery } from "../delivery/delivery.js";
import type { Directory } from "../net/directory.js";
import { compareClaims, nextTakeover, takeoversOf, type Locations } from "./locations.js";
import type { Residents } from "./residents.js";
import type { Unicasts } from "./unicast.js";

const PRECEDENCE = 2;
/** A claim is said again after so many of the slowest link's round trips, in case it was lost. */
const REPEAT_ROUND_TRIPS = 3;
/** A first claim that has stood this long moves up an epoch, so that a station which missed it cannot win a tie. */
const CONFIRM_AFTER_MS = 10_000;
const RESTART_WAIT_MS = 5000;

/** Says where this station's listeners are, and takes others' word on theirs. Of two claims the later wins. */
export class Claims {
  private readonly repeats = new Map<string, number>();
  private readonly unconfirmed = new Map<string, number>();
  private readonly saidAtMs = new Map<string, number>();
  /** Stations that bid too low for a name freed here, and when to stop waiting for a better bid. */
  private readonly claimants = new Map<string, { rival: number; atMs: number }>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly delivery: Delivery,
    private readonly flood: Flood,
    private readonly locations: Locations,
    private readonly residents: Residents,
    private readonly unicasts: Unicasts,
    /** One of ours now lives at another station, without having moved there. */
    private readonly lose: (listener: string, station: number) => void,
  ) {
    // The last run may have ended before its word got out.
    for (const listener of residents.all) {
      if (residents.owns(listener)) this.repeats.set(listener, context.nowMs + RESTART_WAIT_MS);
      if (locations.of(listener)?.epoch === 0) this.unconfirmed.set(listener, context.nowMs + CONFIRM_AFTER_MS);
    }
  }

  /** Records a change that this station makes, and tells the net. */
  claim(listener: string, location: Location): void {
    const before = this.locations.of(listener);
    this.record(listener, location, true);
    this.say(listener);
    this.repeats.set(listener, this.context.nowMs + REPEAT_ROUND_TRIPS * this.flood.roundTripMs);
    if (location.epoch === 0)
      this.unconfirmed.set(listener, this.context.nowMs + Math.max(CONFIRM_AFTER_MS, 4 * this.flood.roundTripMs));
    if (before && takeoversOf(before) < takeoversOf(location)) this.tellLoser(listener, before.station, location);
  }

  record(listener: string, location: Location, keep = this.unicasts.isAwaited(listener)): boolean {
    const before = this.locations.of(listener);
    if (!this.locations.learn(listener, location, keep)) return false;
    this.unicasts.relocated(listener, before, location);
    return true;
  }

  heard(record: Exclude<EventRecord, { kind: "event" }>): void {
    const { listener } = record;
    const { self } = this.directory;
    const ours = this.residents.owns(listener) ? this.locations.of(listener) : undefined;
    if (record.kind === "seek") return void (ours && this.sayAgain(listener));
    // A claim for a station that has left the net matters only if senders still prefer it to ours.
    if (!this.directory.has(record.station) && !(ours && compareClaims(record, ours) > 0)) return;
    if (!ours) this.correct(listener, record);
    if (ours && record.station !== self && compareClaims(record, ours) < 0) {
      // Word of its earlier stations is only late. A rival from another line of succession must be told.
      if (
        takeoversOf(record) < takeoversOf(ours) ||
        record.epoch === ours.epoch ||
        (record.epoch === 0 && record.phase === "live")
      )
        this.contest(listener, record.station, ours);
      return;
    }
    // That it is on its way here counts only once its hand-off has come.
    if (ours && record.station === self) return;
    // A first claim that meets a name freed elsewhere has no rival. It bids as it would have, had it known.
    if (ours?.epoch === 0 && ours.phase === "live" && record.phase === "vacant")
      return this.claim(listener, { ...ours, epoch: nextTakeover(record) });
    if (this.record(listener, record) && ours) this.lose(listener, record.station);
  }

  /** Events for it have come, so others rely on this claim. */
  confirm(listener: string): void {
    const location = this.locations.of(listener);
    this.unconfirmed.delete(listener);
    if (location?.epoch === 0 && this.residents.owns(listener))
      this.locations.learn(listener, { ...location, epoch: 1 }, true);
  }

  advance(): void {
    for (const [listener, atMs] of this.repeats)
      if (this.context.reached(atMs) && this.repeats.delete(listener)) this.say(listener);
    for (const [listener, atMs] of this.unconfirmed) if (this.context.reached(atMs)) this.confirm(listener);
    for (const [listener, { rival, atMs }] of this.claimants) {
      if (this.context.reached(atMs) && this.claimants.delete(listener) && this.residents.owns(listener))
        this.tellLoser(listener, rival, this.locations.of(listener)!);
    }
  }

  send(message: GatewayMessage, station: number): string {
    const body = { format: "json", bytes: Buffer.from(JSON.stringify(message)) } as const;
    return this.delivery.sendOwn(RESERVED, station, body);
  }

  /** An owner that is lost cannot contest a bid that was too low, so a station with events waiting does. */
  private correct(listener: string, bid: Location): void {
    const known = this.locations.of(listener);
    if (bid.phase !== "live" || !known || known.station === bid.station || !this.unicasts.isAwaited(listener)) return;
    if (compareClaims(bid, known) < 0) this.delivery.tell(bid.station, { kind: "location", listener, ...known });
  }

  private contest(listener: string, rival: number, ours: Location): void {
    const said = this.sayAgain(listener);
    if (ours.phase !== "vacant") return void (said && this.tellLoser(listener, rival, ours));
    // A takeover notice would end its listener, so first it has a chance to learn that the name is free.
    this.delivery.tell(rival, { kind: "location", listener, ...ours });
    const atMs = this.context.nowMs + 2 * REPEAT_ROUND_TRIPS * this.flood.roundTripMs;
    if (!this.claimants.has(listener)) this.claimants.set(listener, { rival, atMs });
  }

  private tellLoser(listener: string, station: number, { epoch }: Location): void {
    if (station !== this.directory.self && this.directory.has(station))
      this.delivery.tryOwn(() => this.send({ kind: "takeover", listener, epoch }, station));
  }

  /** Many may ask at once, and one answer serves them all. Returns whether it was said. */
  private sayAgain(listener: string): boolean {
    if ((this.saidAtMs.get(listener) ?? -Infinity) + this.flood.roundTripMs / 2 > this.context.nowMs) return false;
    this.say(listener);
    return true;
  }

  private say(listener: string): void {
    const location = this.locations.of(listener);
    if (this.residents.owns(listener)) this.saidAtMs.set(listener, this.context.nowMs);
    else this.saidAtMs.delete(listener);
    if (location) this.flood.send({ kind: "location", listener, ...location }, PRECEDENCE);
  }
}
